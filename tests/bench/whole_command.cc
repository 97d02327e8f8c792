#include "tests/bench/whole_command.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

namespace accelstat {

std::optional<CommandCost> RunWholeCommand(std::vector<std::string> words) {
  words[0] = ACCEL_BIN_DIR "/" + words[0];
  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(), [](auto& word) { return word.data(); });
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  // A child's peak starts at the heap that it is forked with; under posix_spawn, at our own peak.
  malloc_trim(0);
  const auto began = std::chrono::steady_clock::now();
  const pid_t child = fork();
  if (child == 0) {
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    execv(argv[0], argv.data());
    _exit(127);
  }
  int status = 0;
  rusage usage{};
  if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0) return std::nullopt;
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - began;
  return CommandCost{seconds(usage.ru_utime) + seconds(usage.ru_stime), wall.count(),
                     static_cast<double>(usage.ru_maxrss) * 1024 / 1e6};
}

void MeasureWholeCommand(benchmark::State& state, const std::vector<std::string>& words) {
  double peak_mb = 0;
  while (state.KeepRunning()) {
    const std::optional<CommandCost> cost = RunWholeCommand(words);
    if (!cost) return state.SkipWithError("the command failed");
    state.SetIterationTime(cost->cpu_seconds);
    peak_mb = std::max(peak_mb, cost->peak_mb);
  }
  state.counters["peak_mb"] = peak_mb;
}

}  // namespace accelstat
