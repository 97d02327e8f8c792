// EQueue's lowering pipeline: from one linalg.generic down to a systolic array, in four stages that
// can each be simulated. docs/guide/lowering.md says what each costs.
#pragma once

#include "firmware-sim/equeue/ir.h"
#include "firmware-sim/equeue/run.h"
#include "firmware-sim/model/mapping.h"

namespace accelstat::equeue {

// Each PE is four parts, and they must fit in a run's memory.
inline constexpr uint64_t kMaxLoweredPes = 32'768;
inline constexpr size_t kMaxLoweredGenerics = 1000;
inline constexpr int64_t kMaxLoweredMacs = int64_t{1} << 50;  // Of one linalg.generic.

enum class Stage : uint8_t { kLinalg, kAffine, kReassign, kSystolic };
inline constexpr Stage kStages[] = {Stage::kLinalg, Stage::kAffine, Stage::kReassign,
                                    Stage::kSystolic};

std::string_view StageName(Stage stage);
absl::StatusOr<Stage> ParseStage(std::string_view text);

// The layer as a linalg program, with its output rounded down as EQueue does.
absl::StatusOr<Module> LayerModule(const Layer& layer, std::string_view file);

// The size of the program's own grid of PEs, if it has one.
std::optional<ArrayShape> ArrayOfModule(Module& module);

// Rewrites the module, which must be what the stage before left for the same array. The first stage
// takes any program, and refuses those that the others could not lower.
absl::Status LowerTo(Stage stage, const ArrayShape& array, Module& module);

struct StageCost {
  struct Words {
    uint64_t reads = 0;
    uint64_t writes = 0;
  };

  SimTime cycles = 0;
  Words sram;       // Of every memory that is no register file.
  Words registers;  // Of all register files.
  Words pe;         // Of the register file that has the most.
};

// Runs the module's printed text, as `accelctl sim` would.
absl::StatusOr<StageCost> CostOf(const Module& module, const RunOptions& options = {});

}  // namespace accelstat::equeue
