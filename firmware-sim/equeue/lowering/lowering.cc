#include "firmware-sim/equeue/lowering/lowering.h"

#include "firmware-sim/equeue/lowering/passes.h"
#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

constexpr struct {
  std::string_view name;
  decltype(&FitMachine) pass;
} kPipeline[] = {{"linalg", FitMachine},
                 {"affine", TileGenerics},
                 {"reassign", ReassignBuffers},
                 {"systolic", MakeSystolic}};

}  // namespace

std::string_view StageName(Stage stage) { return kPipeline[static_cast<size_t>(stage)].name; }

absl::StatusOr<Stage> ParseStage(std::string_view text) {
  std::vector<std::string_view> names;
  for (const Stage stage : kStages) {
    if (StageName(stage) == Lower(Trim(text))) return stage;
    names.push_back(StageName(stage));
  }
  return Invalid("{} is not a stage; {}", Quote(text), Suggest(text, names));
}

absl::Status LowerTo(Stage stage, const ArrayShape& array, Module& module) {
  return kPipeline[static_cast<size_t>(stage)].pass(module, array);
}

absl::StatusOr<StageCost> CostOf(const Module& module, const RunOptions& options) {
  ACCEL_ASSIGN(const Program program, ParseProgram(PrintModule(module), "as printed"));
  ACCEL_ASSIGN(const Report report, RunProgram(program, options));
  StageCost cost{report.cycles};
  for (const auto& memory : report.memories) {
    const StageCost::Words words{CeilDiv(memory.stats.read_bits, memory.word_bits),
                                 CeilDiv(memory.stats.written_bits, memory.word_bits)};
    const bool registers = memory.type == "RegisterFile";
    StageCost::Words& total = registers ? cost.registers : cost.sram;
    total.reads += words.reads;
    total.writes += words.writes;
    if (registers && words.reads + words.writes > cost.pe.reads + cost.pe.writes) cost.pe = words;
  }
  return cost;
}

}  // namespace accelstat::equeue
