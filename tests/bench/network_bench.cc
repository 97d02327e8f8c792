// `accelctl sim NETWORK` and `accelctl sweep`, as a user runs them.
#include "firmware-sim/model/array_sim.h"
#include "proto/base/text.h"
#include "tests/bench/whole_command.h"

namespace accelstat {
namespace {

void SimMobileNet(benchmark::State& state) {
  MeasureWholeCommand(state, {"accelctl", "sim", "mobilenet", "--array", "32x32"});
}
BENCHMARK(SimMobileNet)->UseManualTime()->Unit(benchmark::kMillisecond);

// The two commands take turns. The time is the first's, and `ratio` is that over the second's.
void CompareCommands(benchmark::State& state, const std::string& first, const std::string& second) {
  const auto run = [](const std::string& command) {
    const std::vector<std::string_view> words = Split(command, ' ');
    return RunWholeCommand({words.begin(), words.end()});
  };
  double first_seconds = 0, second_seconds = 0;
  while (state.KeepRunning()) {
    const std::optional<CommandCost> ours = run(first), other = run(second);
    if (!ours || !other) return state.SkipWithError("a command failed");
    state.SetIterationTime(ours->wall_seconds);
    state.counters["peak_mb"] = ours->peak_mb;
    first_seconds += ours->wall_seconds;
    second_seconds += other->wall_seconds;
  }
  state.counters["ratio"] = first_seconds / second_seconds;
}

void MemoryAgainstNone(benchmark::State& state, const std::string& flags) {
  const std::string plain = "accelctl sim mobilenet --array 32x32";
  CompareCommands(state, plain + " " + flags, plain);
}
BENCHMARK_CAPTURE(MemoryAgainstNone, sram, "--sram 64")
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(MemoryAgainstNone, bandwidth, "--sram 64 --bandwidth 4")
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);

void SweepOneCoreAgainstTwo(benchmark::State& state) {
  const std::string sweep =
      "accelctl sweep mobilenet --array 8x8,16x16,32x32 --dataflow all --sram 64,256 "
      "--bandwidth 4,16 --jobs ";
  CompareCommands(state, sweep + "1", sweep + "2");
}
BENCHMARK(SweepOneCoreAgainstTwo)->UseManualTime()->Unit(benchmark::kMillisecond);

// Halving the array's side gives four times the folds.
void SimByFolds(benchmark::State& state) {
  const auto side = static_cast<uint64_t>(state.range(0));
  MeasureWholeCommand(state,
                      {"accelctl", "sim", "bert-base", "--array", fmt::format("{0}x{0}", side)});
  state.counters["folds"] = static_cast<double>(
      CountFolds(LoadNetwork("bert-base").value(), {side, side}, FoldModel::kScaleSim).value());
}
BENCHMARK(SimByFolds)
    ->ArgName("side")
    ->ArgsProduct({{128, 32, 8, 4, 2}})
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace accelstat
