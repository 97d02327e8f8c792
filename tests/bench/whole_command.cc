#include "tests/bench/whole_command.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

namespace accelstat {

void MeasureWholeCommand(benchmark::State& state, std::vector<std::string> words) {
  words[0] = ACCEL_BIN_DIR "/" + words[0];
  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(), [](auto& word) { return word.data(); });
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  // A child's peak starts at the heap that it is forked with; under posix_spawn, at our own peak.
  malloc_trim(0);
  long peak_kib = 0;
  while (state.KeepRunning()) {
    const pid_t child = fork();
    if (child == 0) {
      dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
      execv(argv[0], argv.data());
      _exit(127);
    }
    int status = 0;
    rusage usage{};
    if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0) {
      state.SkipWithError("the command failed");
      break;
    }
    state.SetIterationTime(seconds(usage.ru_utime) + seconds(usage.ru_stime));
    peak_kib = std::max(peak_kib, usage.ru_maxrss);
  }
  state.counters["peak_mb"] = static_cast<double>(peak_kib) * 1024 / 1e6;
}

}  // namespace accelstat
