#include "proto/probes/control_map.h"

#include <set>

#include "proto/abi/probe.h"
#include "proto/probes/json_fields.h"

namespace accelstat::ct {
namespace {

std::string BaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool CanBeProbed(std::string_view operation) {
  const std::string lower = Lower(Trim(operation));
  return lower != "eof" && lower.find(".align") == lower.npos && lower.find(".long") == lower.npos;
}

}  // namespace

absl::StatusOr<ControlMap> ParseControlMap(std::string_view bytes, std::string_view name) {
  const absl::StatusOr<nlohmann::json> json = ParseJson(NormalizeText(bytes));
  if (!json.ok()) return At(Printable(name), json.status());
  const auto entries = json->find("debug");
  if (entries == json->end() || !entries->is_array())
    return Invalid("{}: a map is an object with a \"debug\" array", Printable(name));
  ControlMap map;
  std::map<std::pair<uint32_t, std::string>, std::set<std::string>> paths;
  size_t number = 0;
  for (const nlohmann::json& entry : *entries) {
    ++number;
    const std::string file = TextField(entry, "file"), operation = TextField(entry, "operation");
    const auto uc = NumberField(entry, "column"), line = NumberField(entry, "line");
    if (file.empty() || !uc || !line)
      return Invalid("{}: entry {} needs a file, a column and a line", Printable(name), number);
    paths[{*uc, BaseName(file)}].insert(file);
    if (!CanBeProbed(operation)) continue;
    const auto note = entry.find("annotation");
    map.push_back({file, *uc, *line, note == entry.end() ? std::nullopt : NumberField(*note, "id"),
                   operation});
  }
  for (Location& location : map) {
    std::string base = BaseName(location.file);
    if (paths[{location.uc, base}].size() == 1) location.file = std::move(base);
  }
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
  std::string json = R"({"debug": [)";
  for (size_t i = 0; i < map.size(); ++i) {
    json += i == 0 ? "\n" : ",\n";
    json += fmt::format(R"(  {{"sno": {}, "operation": "{}", "opcode_size": {}, "column": 0, )"
                        R"("page_index": {}, "page_offset": {}, "line": {}, "file": "{}"}})",
                        i + 1, map[i].operation, kOpcodeBytes, i / kPerPage,
                        i / kPerPage * kPageBytes + kPageHeader + i % kPerPage * kOpcodeBytes,
                        map[i].line, map[i].file);
  }
  return json + "\n]}\n";
}

}  // namespace accelstat::ct
