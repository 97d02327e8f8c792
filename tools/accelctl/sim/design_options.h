// The options that describe an array and its memory. `sim` takes one value for each, and `sweep`
// takes lists.
#pragma once

#include "firmware-sim/model/energy.h"
#include "tools/accelctl/command.h"

namespace accelstat {

inline constexpr size_t kMaxDesigns = 10'000;

struct DesignArgs {
  const Chip* chip = &Janeiro();
  std::string config;
  std::string energy;
  FoldModel model = FoldModel::kScaleSim;
  // An empty list leaves the choice to the config file or the chip. An empty entry is "none".
  std::vector<std::pair<uint64_t, uint64_t>> arrays;
  std::vector<Dataflow> dataflows;
  std::vector<std::optional<SramSizes>> srams;
  std::vector<std::optional<double>> bandwidths;
};

enum class DesignCount : uint8_t { kOne, kMany };
void DeclareDesignOptions(Options& options, DesignArgs& args, DesignCount count);

// What is wrong with the options taken together.
absl::Status CheckDesignOptions(const DesignArgs& args);

// Every combination, with the bandwidth changing fastest. Prints its warnings.
absl::StatusOr<std::vector<ArrayShape>> LoadDesigns(DesignArgs args);
absl::StatusOr<EnergyTable> LoadEnergyOption(const DesignArgs& args);

std::string_view ModelName(FoldModel model);
// "64", or "64/32/16" if they differ.
std::string SramText(const SramSizes& kb);

}  // namespace accelstat
