#include "tools/probes/control_map.h"

#include <algorithm>

#include "proto/abi/probe.h"
#include "proto/base/text_decoder.h"
#include "proto/formats/json.h"
#include "tools/probes/json_stream.h"

namespace accelstat::ct {
namespace {

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool CannotBeProbed(const Location& at) {
  const std::string lower = Lower(Trim(at.operation));
  return lower == "eof" || lower.find(".align") != lower.npos || lower.find(".long") != lower.npos;
}

// Holds one entry at a time, and only the fields that it needs: as a whole, parsed JSON is over
// thirty times as large as its text.
class MapReader final : public JsonStream {
 public:
  absl::StatusOr<ControlMap> Read(std::string_view text) {
    ACCEL_TRY(Parse([&text] { return std::exchange(text, {}); }));
    if (!found_) return Invalid("a map is an object with a \"debug\" array");
    return std::move(map_);
  }

 private:
  static constexpr size_t kListDepth = 2, kEntryDepth = 3, kAnnotationDepth = 4;

  bool OnOpen(bool array) override {
    if (depth() == kListDepth) in_list_ = array && last_key() == "debug";
    if (depth() == kAnnotationDepth) in_annotation_ = !array && last_key() == "annotation";
    found_ |= in_list_;
    return !(in_list_ && depth() == kEntryDepth && array) || AddEntry();
  }

  bool OnClose() override {
    if (depth() == kListDepth) in_list_ = false;
    return !(in_list_ && depth() == kEntryDepth) || AddEntry();
  }

  bool OnValue(nlohmann::json value) override {
    if (!in_list_) return true;
    if (depth() == kListDepth) return AddEntry();
    const std::string& key = last_key();
    if (depth() == kEntryDepth
            ? key == "file" || key == "operation" || key == "column" || key == "line"
            : depth() == kAnnotationDepth && in_annotation_ && key == "id") {
      entry_[key] = std::move(value);
    }
    return true;
  }

  bool AddEntry() {
    const nlohmann::json entry = std::exchange(entry_, nullptr);
    std::string file = TextField(entry, "file");
    const auto uc = NumberField(entry, "column"), line = NumberField(entry, "line");
    if (file.empty() || !uc || !line)
      return Fail(Invalid("entry {} needs a file, a column and a line", map_.size() + 1));
    map_.push_back(
        {std::move(file), *uc, *line, NumberField(entry, "id"), TextField(entry, "operation")});
    return true;
  }

  ControlMap map_;
  nlohmann::json entry_;
  bool found_ = false;
  bool in_list_ = false;
  bool in_annotation_ = false;
};

// A file goes by its base name, unless another on its uC has the same.
void ShortenFileNames(ControlMap& map) {
  std::vector<Location*> sorted;
  sorted.reserve(map.size());
  for (Location& at : map) sorted.push_back(&at);
  const auto name = [](const Location* at) { return std::pair(at->uc, BaseName(at->file)); };
  std::ranges::sort(sorted, {}, name);
  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto last = std::ranges::upper_bound(first, sorted.end(), name(*first), {}, name);
    const std::string path = (*first)->file;
    if (std::all_of(first, last, [&path](const Location* at) { return at->file == path; }))
      std::for_each(first, last, [&path](Location* at) { at->file = BaseName(path); });
    first = last;
  }
}

}  // namespace

absl::StatusOr<ControlMap> ParseControlMap(std::string_view bytes, std::string_view name) {
  ACCEL_ASSIGN(std::string text, DecodeText(bytes, name));
  absl::StatusOr<ControlMap> map = MapReader().Read(std::exchange(text, {}));
  if (!map.ok()) return At(Printable(name), map.status());
  ShortenFileNames(*map);
  std::erase_if(*map, CannotBeProbed);
  return map;
}

ControlMap NetworkMap(size_t layers) {
  ControlMap map;
  for (size_t i = 0; i < layers; ++i) {
    map.push_back(
        {probe::kControlFile, 0, probe::LoadLine(i), {}, fmt::format("load_weights {}", i)});
    map.push_back({probe::kControlFile, 0, probe::RunLine(i), {}, fmt::format("run_layer {}", i)});
  }
  return map;
}

std::string NetworkMapJson(size_t layers) {
  constexpr size_t kPageBytes = 8192, kPageHeader = 16, kOpcodeBytes = 8;
  constexpr size_t kPerPage = (kPageBytes - kPageHeader) / kOpcodeBytes;
  const ControlMap map = NetworkMap(layers);
  JsonValue entries = JsonValue::array();
  for (size_t i = 0; i < map.size(); ++i) {
    const size_t page = i / kPerPage;
    entries.push_back(
        {{"sno", i + 1},
         {"operation", map[i].operation},
         {"opcode_size", kOpcodeBytes},
         {"column", 0},
         {"page_index", page},
         {"page_offset", page * kPageBytes + kPageHeader + i % kPerPage * kOpcodeBytes},
         {"line", map[i].line},
         {"file", map[i].file}});
  }
  return JsonText({{"debug", std::move(entries)}}, 2) + "\n";
}

}  // namespace accelstat::ct
