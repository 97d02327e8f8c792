#pragma once

#include <benchmark/benchmark.h>

#include <string>
#include <vector>

namespace accelstat {

// Runs one of our programs from start to exit in each iteration, with its output discarded. The
// iteration's time is the program's CPU time, so register with UseManualTime(); the counter peak_mb
// is its resident memory.
void MeasureWholeCommand(benchmark::State& state, std::vector<std::string> words);

}  // namespace accelstat
