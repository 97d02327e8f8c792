#include "firmware-sim/model/array_config.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "proto/base/file.h"
#include "proto/base/size.h"
#include "proto/base/text.h"
#include "proto/base/text_decoder.h"

namespace accelstat {
namespace {

constexpr size_t kMaxConfigWarnings = 10;

// Settings that have no bearing on what we model.
constexpr std::string_view kIdleSettings =
    "runname topologycsvloc ifmapoffset filteroffset ofmapoffset memorybanks readrequestbuffer "
    "writerequestbuffer ifmapsrambankbandwidth ifmapsrambanknum ifmapsrambankport "
    "filtersrambankbandwidth filtersrambanknum filtersrambankport sparserep optimizedmapping "
    "blocksize randomnumbergeneratorseed onchipmemorybanks onchipmemorybankports";

// What we assume in place of a feature that we do not model. Empty if `key` switches no such one.
std::string_view InsteadOfSwitch(std::string_view key) {
  if (key == "sparsitysupport") return "layers are taken as dense";
  if (key == "ifmapcustomlayout" || key == "filtercustomlayout") return "banks never conflict";
  if (key == "useramulatortrace") return "DRAM has a bandwidth and no latency";
  return {};
}

std::string SettingKey(std::string_view written) {
  std::string key = Lower(written);
  std::erase_if(key, [](char c) { return c == '_' || c == ' ' || c == '\t'; });
  return key;
}

// SCALE-Sim 1 writes IfmapSramSz for IfmapSramSzkB. Its sizes are in KB too.
std::optional<Operand> SramOf(std::string_view key) {
  if (key.ends_with("kb")) key.remove_suffix(2);
  for (const Operand operand : kOperands) {
    if (key == fmt::format("{}sramsz", kOperandNames[operand])) return operand;
  }
  return std::nullopt;
}

std::string_view Unquoted(std::string_view text) {
  const bool quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? Trim(text.substr(1, text.size() - 2)) : text;
}

std::optional<uint64_t> ParseArraySide(std::string_view text) {
  const auto side = ParseInteger<uint64_t>(Trim(text));
  return side >= 1u && side <= kMaxArraySide ? side : std::nullopt;
}

class ConfigReader {
 public:
  explicit ConfigReader(std::string_view name) : name_(Printable(name)) {}

  absl::StatusOr<ArrayConfig> Read(std::string_view text) {
    for (const std::string_view line : Split(text, '\n')) {
      ++line_;
      ACCEL_TRY(At(Place(), ReadLine(Trim(line.substr(0, line.find_first_of("#;"))))));
    }
    if (config_.rows == 0 || config_.columns == 0) {
      return Invalid("{0}: {1} is missing; add a line such as '{1}: 32'", name_,
                     config_.rows == 0 ? "ArrayHeight" : "ArrayWidth");
    }
    TakeSramSizes();
    ACCEL_TRY(TakeBandwidth());
    if (unknown_ > kMaxConfigWarnings) {
      config_.warnings.push_back(fmt::format("{}: {} more unknown settings are ignored", name_,
                                             unknown_ - kMaxConfigWarnings));
    }
    return std::move(config_);
  }

 private:
  std::string Place() const { return fmt::format("{}:{}", name_, line_); }
  void Warn(std::string_view text) {
    config_.warnings.push_back(fmt::format("{}: {}", Place(), text));
  }

  // No setting's name is used in two sections, so only [Network] needs telling apart.
  absl::Status ReadLine(std::string_view line) {
    if (line.empty()) return absl::OkStatus();
    if (line.front() == '[') {
      if (line.back() != ']') return Invalid("{} lacks its closing ']'", Quote(line));
      in_network_ = SettingKey(line) == "[network]";
      if (in_network_ && !std::exchange(saw_network_, true)) {
        Warn("[Network] is ignored; the layers are those of the network that is simulated");
      }
      return absl::OkStatus();
    }
    if (in_network_) return absl::OkStatus();
    size_t separator = line.find_first_of(":=");
    if (separator == line.npos) separator = line.find_first_of(" \t");
    if (separator == line.npos || separator == 0) {
      return Invalid("{} is not a setting; write 'Name: value' or '[section]'", Quote(line));
    }
    return Set(Trim(line.substr(0, separator)), Unquoted(Trim(line.substr(separator + 1))));
  }

  absl::Status Set(std::string_view written, std::string_view value) {
    std::string key = SettingKey(written);
    if (std::count(idle_.begin(), idle_.end(), key) > 0) return absl::OkStatus();
    if (key == "arrayheight" || key == "arraywidth") {
      const std::optional<uint64_t> side = ParseArraySide(value);
      if (!side) {
        return Invalid("{} is {}; write a whole number from 1 to {}", Printable(written),
                       Quote(value), kMaxArraySide);
      }
      (key == "arrayheight" ? config_.rows : config_.columns) = *side;
    } else if (key == "dataflow") {
      ACCEL_ASSIGN(config_.dataflow, ParseDataflow(value));
    } else if (const std::optional<Operand> sram = SramOf(key)) {
      const absl::StatusOr<uint64_t> kb = ParseSramKb(value);
      ACCEL_TRY(At(Printable(written), kb.status()));
      sram_kb_[*sram] = *kb;
      key = kOperandNames[*sram];  // Its two names are one setting.
    } else if (key == "bandwidth") {
      bandwidth_ = value;
    } else if (key == "interfacebandwidth") {
      ACCEL_TRY(SetBandwidthMode(value));
    } else if (const std::string_view instead = InsteadOfSwitch(key); !instead.empty()) {
      ACCEL_TRY(SetSwitch(written, value, instead));
    } else {
      if (++unknown_ <= kMaxConfigWarnings) {
        Warn(fmt::format("unknown setting {} is ignored", Quote(written)));
      }
      return absl::OkStatus();
    }
    const auto [first, fresh] = set_on_line_.emplace(key, line_);
    if (fresh) return absl::OkStatus();
    return Invalid("{} was already set on line {}; keep one", Printable(written), first->second);
  }

  absl::Status SetBandwidthMode(std::string_view value) {
    limits_bandwidth_ = Lower(value) == "user";
    if (limits_bandwidth_ || Lower(value) == "calc") return absl::OkStatus();
    return Invalid("InterfaceBandwidth is {}; write CALC or USER", Quote(value));
  }

  void TakeSramSizes() {
    const auto missing = std::ranges::count(sram_kb_, 0);
    if (missing == 0) config_.sram_kb = sram_kb_;
    if (missing == 0 || missing == std::ssize(sram_kb_)) return;
    config_.warnings.push_back(fmt::format(
        "{}: its SRAM sizes are ignored, since they need all of IfmapSramSzkB, FilterSramSzkB and "
        "OfmapSramSzkB",
        name_));
  }

  // With CALC the value means nothing, and so is not checked.
  absl::Status TakeBandwidth() {
    if (!limits_bandwidth_) return absl::OkStatus();
    if (!bandwidth_) {
      line_ = set_on_line_.at("interfacebandwidth");
      Warn("InterfaceBandwidth USER is not used, since the file names no Bandwidth");
      return absl::OkStatus();
    }
    line_ = set_on_line_.at("bandwidth");
    const size_t comma = bandwidth_->find(',');
    if (comma != std::string_view::npos) Warn("only the first Bandwidth is used, as in SCALE-Sim");
    const absl::StatusOr<double> bandwidth = ParseBandwidth(bandwidth_->substr(0, comma));
    ACCEL_TRY(At(Place(), bandwidth.status()));
    config_.bandwidth = *bandwidth;
    return absl::OkStatus();
  }

  absl::Status SetSwitch(std::string_view written, std::string_view value,
                         std::string_view instead) {
    const std::string word = Lower(value);
    if (word == "true" || word == "yes" || word == "on" || word == "1") {
      Warn(fmt::format("{} is not modelled; {}", Printable(written), instead));
    } else if (word != "false" && word != "no" && word != "off" && word != "0") {
      return Invalid("{} is {}; write true or false", Printable(written), Quote(value));
    }
    return absl::OkStatus();
  }

  const std::string name_;
  const std::vector<std::string_view> idle_ = Split(kIdleSettings, ' ');
  ArrayConfig config_;
  std::map<std::string, size_t> set_on_line_;
  SramSizes sram_kb_ = {};
  std::optional<std::string_view> bandwidth_;
  bool limits_bandwidth_ = false;
  size_t line_ = 0;
  size_t unknown_ = 0;
  bool in_network_ = false;
  bool saw_network_ = false;
};

}  // namespace

absl::StatusOr<ArrayConfig> ParseArrayConfig(std::string_view bytes, std::string_view name) {
  if (bytes.size() > kMaxConfigBytes) {
    return Invalid("{}: larger than the limit of {} bytes", Printable(name), kMaxConfigBytes);
  }
  ACCEL_ASSIGN(const std::string text, DecodeText(bytes, name));
  return ConfigReader(name).Read(text);
}

absl::StatusOr<ArrayConfig> LoadArrayConfig(const std::string& path) {
  ACCEL_ASSIGN(const std::string bytes, ReadFile(path, kMaxConfigBytes));
  return ParseArrayConfig(bytes, path);
}

absl::StatusOr<ArrayShape> ParseArraySize(std::string_view text) {
  if (const size_t cross = text.find_first_of("xX"); cross != text.npos) {
    const std::optional<uint64_t> rows = ParseArraySide(text.substr(0, cross));
    const std::optional<uint64_t> columns = ParseArraySide(text.substr(cross + 1));
    if (rows && columns) return ArrayShape{*rows, *columns};
  }
  return Invalid("{} is not an array's size; write rows x columns, each from 1 to {}, as in 32x32",
                 Quote(text), kMaxArraySide);
}

absl::StatusOr<Dataflow> ParseDataflow(std::string_view text) {
  for (const Dataflow dataflow :
       {Dataflow::kWeightStationary, Dataflow::kOutputStationary, Dataflow::kInputStationary}) {
    if (Lower(text) == DataflowName(dataflow)) return dataflow;
  }
  return Invalid("{} is not a dataflow; write ws, os or is", Quote(text));
}

absl::StatusOr<uint64_t> ParseSramKb(std::string_view text) {
  const uint64_t bytes = ParseByteSize(text, 1024).value_or(0);
  if (bytes > 0 && bytes % 1024 == 0 && bytes / 1024 <= kMaxSramKb) return bytes / 1024;
  return Invalid("{} is not an SRAM's size; write whole KB from 1 to {}, as in 64",
                 Quote(Trim(text)), kMaxSramKb);
}

absl::StatusOr<SramSizes> ParseSramSizes(std::string_view text, std::string_view separators) {
  const std::vector<std::string> parts =
      absl::StrSplit(std::string(text), absl::ByAnyChar(std::string(separators)));
  SramSizes sizes{};
  if (parts.size() != 1 && parts.size() != sizes.size()) {
    return Invalid("{0} has {1} sizes; write one, or three as IFMAP{2}FILTER{2}OFMAP", Quote(text),
                   parts.size(), separators.front());
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    ACCEL_ASSIGN(sizes[i], ParseSramKb(parts[i % parts.size()]));
  }
  return sizes;
}

absl::StatusOr<double> ParseBandwidth(std::string_view text) {
  const double bandwidth = ParseReal(Trim(text)).value_or(0);
  if (bandwidth >= 0.1 && bandwidth <= kMaxBandwidth) return std::round(bandwidth * 1000) / 1000;
  return Invalid("{} is not a bandwidth; write bytes a cycle from 0.1 to {}, as in 25.6",
                 Quote(text), kMaxBandwidth);
}

std::string_view DataflowName(Dataflow dataflow) {
  if (dataflow == Dataflow::kWeightStationary) return "ws";
  return dataflow == Dataflow::kOutputStationary ? "os" : "is";
}

}  // namespace accelstat
