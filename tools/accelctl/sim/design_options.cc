#include "tools/accelctl/sim/design_options.h"

#include <fmt/ranges.h>

#include <bit>

#include "firmware-sim/model/array_config.h"
#include "firmware-sim/workload/layers.h"

namespace accelstat {
namespace {

bool IsNone(std::string_view text) { return Lower(text) == "none"; }

template <typename T>
absl::Status AddOnce(std::vector<T>& list, const std::type_identity_t<T>& value) {
  if (list.size() == kMaxDesigns) return Invalid("more than the limit of {} values", kMaxDesigns);
  if (std::ranges::count(list, value) == 0) list.push_back(value);
  return absl::OkStatus();
}

// "64,256" is plainly a list. But nobody lists 024, and "8,192" may well be a power of two.
absl::Status RefuseThousandsComma(std::string_view text) {
  const std::vector<std::string_view> items = Split(text, ',');
  for (size_t i = 1; i < items.size(); ++i) {
    const std::string_view high = Trim(items[i - 1]),
                           low = items[i].substr(0, items[i].find_first_not_of("0123456789"));
    const std::optional<uint64_t> whole = ParseInteger<uint64_t>(fmt::format("{}{}", high, low));
    if (!whole || high.size() > 3 || low.size() != 3 ||
        (low[0] != '0' && !std::has_single_bit(*whole)))
      continue;
    return Invalid("'{0},{1}' is ambiguous; write {0}{1} for one number, or '{0}, {2}' for two",
                   high, low, *whole % 1000);
  }
  return absl::OkStatus();
}

absl::Status AddArray(const std::string& text, DesignArgs& args) {
  ACCEL_ASSIGN(const ArrayShape array, ParseArraySize(text));
  return AddOnce(args.arrays, {array.rows, array.columns});
}

absl::Status AddDataflow(const std::string& text, DesignArgs& args) {
  ACCEL_ASSIGN(const Dataflow dataflow, ParseDataflow(text));
  return AddOnce(args.dataflows, dataflow);
}

absl::Status AddDataflows(const std::string& text, DesignArgs& args) {
  if (Lower(text) != "all") return AddDataflow(text, args);
  for (const char* name : {"ws", "os", "is"}) ACCEL_TRY(AddDataflow(name, args));
  return absl::OkStatus();
}

// In a list the commas are already gone, so there only slashes and colons part the three sizes.
absl::Status AddSram(const std::string& text, DesignArgs& args, std::string_view separators) {
  if (IsNone(text)) return AddOnce(args.srams, std::nullopt);
  ACCEL_ASSIGN(const SramSizes sizes, ParseSramSizes(text, separators));
  return AddOnce(args.srams, sizes);
}

absl::Status AddBandwidth(const std::string& text, DesignArgs& args) {
  if (IsNone(text)) return AddOnce(args.bandwidths, std::nullopt);
  ACCEL_ASSIGN(const double bandwidth, ParseBandwidth(text));
  return AddOnce(args.bandwidths, bandwidth);
}

absl::StatusOr<FoldModel> ParseModel(const std::string& text) {
  for (const FoldModel model : {FoldModel::kScaleSim, FoldModel::kEqueue}) {
    if (Lower(text) == ModelName(model)) return model;
  }
  return Invalid("{} is not a model; write scalesim or equeue", Quote(text));
}

// Gives each empty list its one value.
absl::Status FillDefaults(DesignArgs& args) {
  ArrayConfig config{args.chip->array_rows, args.chip->array_columns, Dataflow::kWeightStationary};
  if (!args.config.empty()) {
    ACCEL_ASSIGN(config, LoadArrayConfig(args.config));
  }
  for (const std::string& warning : config.warnings) Warn(warning);
  if (args.arrays.empty()) args.arrays = {{config.rows, config.columns}};
  if (args.dataflows.empty()) {
    if (!config.dataflow)
      Warn(fmt::format("{}: names no Dataflow; using ws", Printable(args.config)));
    args.dataflows = {config.dataflow.value_or(Dataflow::kWeightStationary)};
  }
  if (args.bandwidths.empty()) args.bandwidths = {config.bandwidth};
  const bool limited = args.bandwidths.size() > 1 || args.bandwidths.front();
  if (args.srams.empty() && !config.sram_kb && limited) {
    Warn(fmt::format("a bandwidth needs SRAM sizes; using {} KB each, which --sram changes",
                     SramText(kUsualSramKb)));
    config.sram_kb = kUsualSramKb;
  }
  if (args.srams.empty()) args.srams = {config.sram_kb};
  return absl::OkStatus();
}

}  // namespace

void DeclareDesignOptions(Options& options, DesignArgs& args, DesignCount count) {
  const bool many = count == DesignCount::kMany;
  using Adder = std::function<absl::Status(const std::string&, DesignArgs&)>;
  const auto declare = [&](const char* name, const std::string& shape, const Adder& add,
                           const char* help) {
    const auto add_one = [add, &args](const std::string& text) { return add(text, args); };
    const auto add_each = [add_one](const std::string& text) {
      for (const std::string_view item : Split(text, ','))
        ACCEL_TRY(add_one(std::string(Trim(item))));
      return absl::OkStatus();
    };
    const Options::Setter set = [add_all = many ? Options::Setter(add_each)
                                                : add_one](const std::string& text) {
      ACCEL_TRY(RefuseThousandsComma(text));
      return add_all(text);
    };
    many ? options.Each(name, shape + ",...", set, help) : options.Value(name, shape, set, help);
  };
  const auto add_sram = [many](const std::string& text, DesignArgs& to) {
    return AddSram(text, to, many ? "/:" : ",/:");
  };
  options.Parsed("--chip", ChipChoices(), args.chip, LoadChip, "Default: janeiro");
  options.Text("--config", "FILE", args.config,
               "Take the array and its memory from a SCALE-Sim .cfg");
  declare("--array", "RxC", AddArray, "The array's rows and columns");
  declare("--dataflow", many ? "ws|os|is|all" : "ws|os|is", many ? AddDataflows : AddDataflow,
          "What stays in the array");
  declare("--sram", many ? "KB[/KB/KB]" : "KB[,KB,KB]", add_sram,
          "The size of each SRAM, or of the ifmap's, filter's and ofmap's; or none");
  declare("--bandwidth", "N", AddBandwidth, "Bytes a cycle between each SRAM and DRAM; or none");
  options.Text("--energy", "FILE", args.energy, "Replace the picojoules of each kind of access");
  options.Parsed("--model", "scalesim|equeue", args.model, ParseModel,
                 "The timing of a fold. Default: scalesim");
  options.Exclusive({"--chip", "--config"});
  options.Exclusive({"--chip", "--array"});
  // A sweep may vary the array and keep the rest of a file.
  if (!many) options.Exclusive({"--config", "--array"});
}

absl::Status CheckDesignOptions(const DesignArgs& args) {
  const auto has_value = [](const auto& entry) { return entry.has_value(); };
  const bool sized = std::ranges::any_of(args.srams, has_value);
  const bool limited = std::ranges::any_of(args.bandwidths, has_value);
  if (args.chip->has_host_link() && (sized || limited || !args.energy.empty())) {
    return Invalid(
        "--sram, --bandwidth and --energy need DRAM, which {0} lacks; use --array {1}x{2} in place "
        "of --chip",
        args.chip->name, args.chip->array_rows, args.chip->array_columns);
  }
  if (limited && !args.srams.empty() && !sized)
    return Invalid("--bandwidth needs SRAM sizes, not --sram none");
  uint64_t designs = 1;
  for (const size_t values :
       {args.arrays.size(), args.dataflows.size(), args.srams.size(), args.bandwidths.size()}) {
    designs = SaturatingProduct(designs, std::max<size_t>(values, 1));
  }
  if (designs <= kMaxDesigns) return absl::OkStatus();
  return Invalid("{} designs are past the limit of {}; shorten the lists", designs, kMaxDesigns);
}

absl::StatusOr<std::vector<ArrayShape>> LoadDesigns(DesignArgs args) {
  ACCEL_TRY(FillDefaults(args));
  std::vector<std::optional<Srams>> memories;
  for (const std::optional<SramSizes>& kb : args.srams) {
    if (!kb) {
      memories.emplace_back();
      continue;
    }
    for (const std::optional<double>& bandwidth : args.bandwidths)
      memories.emplace_back(Srams{*kb, bandwidth});
  }
  std::vector<ArrayShape> designs;
  for (const auto& [rows, columns] : args.arrays) {
    for (const Dataflow dataflow : args.dataflows) {
      for (const std::optional<Srams>& srams : memories)
        designs.push_back({rows, columns, dataflow, srams});
    }
  }
  return designs;
}

absl::StatusOr<EnergyTable> LoadEnergyOption(const DesignArgs& args) {
  if (args.energy.empty()) return EnergyTable();
  return LoadEnergyTable(args.energy);
}

std::string_view ModelName(FoldModel model) {
  return model == FoldModel::kScaleSim ? "scalesim" : "equeue";
}

std::string SramText(const SramSizes& kb) {
  const bool alike = kb[kIfmap] == kb[kFilter] && kb[kIfmap] == kb[kOfmap];
  return alike ? std::to_string(kb[kIfmap]) : fmt::format("{}", fmt::join(kb, "/"));
}

}  // namespace accelstat
