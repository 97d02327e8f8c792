// `accelctl lower`: prints one stage of EQueue's lowering pipeline, or compares all four.
#include <filesystem>

#include "firmware-sim/equeue/lowering/lowering.h"
#include "firmware-sim/model/array_config.h"
#include "proto/base/file.h"
#include "tools/accelctl/network_input.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/progress.h"
#include "tools/accelctl/table.h"

namespace accelstat {

namespace {

using equeue::Stage;
using equeue::StageCost;

struct LowerArgs {
  std::string file;
  std::optional<Stage> stage;
  std::optional<ArrayShape> array;
  Dataflow dataflow = Dataflow::kWeightStationary;
  std::optional<std::string> layer;
  NetworkOptions network_options;
  std::string output = "-";

  bool is_program() const {
    return Lower(file).ends_with(".mlir") || Lower(file).ends_with(".mlir.gz");
  }
};

// What is being lowered, and for which array.
struct Lowering {
  equeue::Module module;
  std::optional<size_t> layer_number;
  std::string layer_name;
  ArrayShape array;
};

// A number is tried as an index before it is tried as a name, since layers can be named "3".
absl::StatusOr<size_t> ChooseLayer(const Network& network, const std::optional<std::string>& text) {
  const std::vector<Layer>& layers = network.layers;
  const std::string how = fmt::format(
      "give --layer a number from 0 to {}, or a name such as {}; `accelctl sim` lists them",
      layers.size() - 1, Quote(layers[0].name));
  if (!text) {
    if (layers.size() == 1) return 0;
    return Invalid("{} has {} layers: {}", Printable(network.name), layers.size(), how);
  }
  const std::string_view wanted = Trim(*text);
  const std::optional<size_t> number = ParseInteger<size_t>(wanted);
  if (number && *number < layers.size()) return *number;
  for (const bool exact : {true, false}) {
    std::vector<size_t> found;
    for (size_t i = 0; i < layers.size(); ++i) {
      if (exact ? layers[i].name == wanted : Lower(layers[i].name) == Lower(wanted)) {
        found.push_back(i);
      }
    }
    if (found.size() == 1) return found[0];
    if (found.empty()) continue;
    return Invalid("{} layers are named {}: give --layer a number, such as {} or {}", found.size(),
                   Quote(wanted), found[0], found[1]);
  }
  return Invalid("{} has no layer {}: {}", Printable(network.name), Quote(wanted), how);
}

absl::StatusOr<Lowering> LoadLowering(const LowerArgs& args) {
  Lowering job;
  if (args.is_program()) {
    ACCEL_ASSIGN(const std::string bytes, ReadFile(args.file, equeue::kMaxModuleBytes));
    ACCEL_ASSIGN(job.module, equeue::ParseModule(bytes, args.file));
  } else {
    ACCEL_ASSIGN(const Network network, LoadNetworkAndWarn(args.file, args.network_options));
    ACCEL_ASSIGN(const size_t number, ChooseLayer(network, args.layer));
    ACCEL_ASSIGN(job.module, equeue::LayerModule(network.layers[number], args.file));
    job.layer_number = number;
    job.layer_name = network.layers[number].name;
  }
  job.array = args.array.value_or(equeue::ArrayOfModule(job.module).value_or(ArrayOf(Janeiro())));
  job.array.dataflow = args.dataflow;
  return job;
}

// The members that both kinds of JSON start with.
JsonValue LoweringJson(const LowerArgs& args, const Lowering& job) {
  return {{"file", args.file},
          {"layer", OrNull(job.layer_number)},
          {"layer_name", JsonIf(job.layer_number.has_value(), job.layer_name)},
          {"rows", job.array.rows},
          {"columns", job.array.columns},
          {"dataflow", DataflowName(job.array.dataflow)}};
}

absl::StatusOr<std::string> StageText(const LowerArgs& args, Lowering& job, Stage last, bool json) {
  for (const Stage stage : equeue::kStages) {
    if (stage <= last) ACCEL_TRY(equeue::LowerTo(stage, job.array, job.module));
  }
  std::string program = equeue::PrintModule(job.module);
  if (!json) return program;
  JsonValue result = LoweringJson(args, job);
  result["stage"] = equeue::StageName(last);
  result["program"] = std::move(program);
  return JsonText(result) + "\n";
}

absl::StatusOr<StageCost> CostWithProgress(const equeue::Module& module, Stage stage) {
  Progress progress;
  equeue::RunOptions options;
  options.progress = [&](SimTime now, uint64_t) {
    progress.Show({}, fmt::format("{} stage: cycle {}", equeue::StageName(stage), now));
  };
  absl::StatusOr<StageCost> cost = equeue::CostOf(module, options);
  ACCEL_TRY(At(fmt::format("{}: {} stage", module.file, equeue::StageName(stage)), cost.status()));
  return cost;
}

absl::StatusOr<std::string> ComparisonText(const LowerArgs& args, Lowering& job, bool json) {
  Table table("lrrrrrrr", {"STAGE", "CYCLES", "SRAM READS", "SRAM WRITES", "REG READS",
                           "REG WRITES", "PE READS", "PE WRITES"});
  JsonValue result = LoweringJson(args, job);
  for (const Stage stage : equeue::kStages) {
    ACCEL_TRY(equeue::LowerTo(stage, job.array, job.module));
    ACCEL_ASSIGN(const StageCost cost, CostWithProgress(job.module, stage));
    const std::string name(equeue::StageName(stage));
    std::vector<std::string> cells = {name, std::to_string(cost.cycles)};
    JsonValue row = {{"stage", name}, {"total_cycles", cost.cycles}};
    for (const auto& [key, words] :
         {std::pair("sram", cost.sram), {"register", cost.registers}, {"pe", cost.pe}}) {
      cells.insert(cells.end(), {std::to_string(words.reads), std::to_string(words.writes)});
      row[fmt::format("{}_reads", key)] = words.reads;
      row[fmt::format("{}_writes", key)] = words.writes;
    }
    result["stages"].push_back(std::move(row));
    table.Add(std::move(cells));
  }
  if (json) return JsonText(result) + "\n";
  return fmt::format(
      "{}{} lowered to a {}x{} {} array\n\n{}\n"
      "Traffic is in words. REG is all register files together, and PE the busiest one.\n",
      job.module.file,
      job.layer_number
          ? fmt::format(", layer {} ({}),", *job.layer_number, Printable(job.layer_name))
          : "",
      job.array.rows, job.array.columns, DataflowName(job.array.dataflow), table.Text());
}

}  // namespace

Run DeclareLower(Options& options) {
  const auto args = std::make_shared<LowerArgs>();
  options.Text(
      "file", "FILE", args->file,
      "A linalg program (.mlir, .mlir.gz), or a network (.tflite, .onnx, a topology CSV or "
      "a built-in name)");
  options.Parsed("--stage", "linalg|affine|reassign|systolic", args->stage, equeue::ParseStage,
                 "Print that stage as an EQueue program. Default: simulate and compare all four");
  options.Parsed("--array", "RxC", args->array, ParseArraySize,
                 "The array's rows and columns. Default: the program's own, or else janeiro's");
  options.Parsed("--dataflow", "ws|os|is", args->dataflow, ParseDataflow,
                 "What stays in the array. Default: ws");
  options.Parsed(
      "--layer", "N|NAME", args->layer,
      [](const std::string& text) { return absl::StatusOr<std::string>(text); },
      "Network: which of several layers, counting from 0");
  DeclareDimOption(options, args->network_options);
  options.Text("-o,--output", "FILE", args->output, "Write there, and not to standard output");
  return [args, &options](const Globals& globals) -> absl::StatusOr<int> {
    for (const char* option : {"--layer", "--dim"}) {
      if (args->is_program() && options.Given(option)) {
        return WrongUsage(fmt::format("{} does not apply to an EQueue program", option));
      }
    }
    std::error_code ignored;
    if (std::filesystem::equivalent(args->output, args->file, ignored)) {
      return WrongUsage("--output needs a file of its own");
    }
    ACCEL_ASSIGN(Lowering job, LoadLowering(*args));
    ACCEL_ASSIGN(const std::string text, args->stage
                                             ? StageText(*args, job, *args->stage, globals.json)
                                             : ComparisonText(*args, job, globals.json));
    ACCEL_TRY(WriteFile(args->output, text));
    return 0;
  };
}

}  // namespace accelstat
