#pragma once

#include <benchmark/benchmark.h>

#include <optional>
#include <string>
#include <vector>

namespace accelstat {

struct CommandCost {
  double cpu_seconds;
  double wall_seconds;
  double peak_mb;
};

// Runs one of our programs from start to exit, with its output discarded. Nothing if it fails.
std::optional<CommandCost> RunWholeCommand(std::vector<std::string> words);

// Runs it in each iteration. The
// iteration's time is the program's CPU time, so register with UseManualTime(); the counter peak_mb
// is its resident memory.
void MeasureWholeCommand(benchmark::State& state, const std::vector<std::string>& words);

}  // namespace accelstat
