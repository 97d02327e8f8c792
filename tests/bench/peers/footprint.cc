#include <thread>

#include "tests/bench/peers/measure.h"

namespace accelstat {
namespace {

struct Spent {
  double cpu_seconds = 0;
  double wake_ups = 0;
};

Spent SpentBy(const std::vector<pid_t>& pids) {
  Spent spent;
  for (const pid_t pid : pids) {
    spent.cpu_seconds += std::stod(Slurp(fmt::format("/proc/{}/schedstat", pid))) / 1e9;
    spent.wake_ups += static_cast<double>(ProcStatus(pid, "voluntary_ctxt_switches"));
  }
  return spent;
}

}  // namespace

void BenchFootprint() {
  constexpr int kSeconds = 20;
  const TestDaemon busy(""), idle("--idle"), many("--devices 64");
  std::vector<std::vector<pid_t>> groups;
  for (const TestDaemon* daemon : {&busy, &idle, &many}) {
    groups.push_back({daemon->process().pid()});
    groups.push_back(ChildrenOf(daemon->process().pid()));
  }
  std::vector<Spent> rates(groups.size());
  std::transform(groups.begin(), groups.end(), rates.begin(), SpentBy);
  std::this_thread::sleep_for(std::chrono::seconds(kSeconds));
  for (size_t i = 0; i < groups.size(); ++i) {
    const Spent now = SpentBy(groups[i]);
    rates[i] = {(now.cpu_seconds - rates[i].cpu_seconds) / kSeconds,
                (now.wake_ups - rates[i].wake_ups) / kSeconds};
  }
  PrintRow("the built-in scenario: daemon", "", "one core", 100 * rates[0].cpu_seconds, "%",
           AtMost(0.5));
  PrintRow("the built-in scenario: firmware", "", "one core", 100 * rates[1].cpu_seconds, "%",
           AtMost(3));
  PrintRow("an idle device: wake-ups of both", "", "", rates[2].wake_ups + rates[3].wake_ups,
           " a second", AtMost(2));
  const double one = rates[0].cpu_seconds + rates[1].cpu_seconds,
               each = (rates[4].cpu_seconds + rates[5].cpu_seconds) / 64;
  PrintRow("64 devices: CPU of both, for each", fmt::format("{:.3f}%", 100 * each),
           fmt::format("one device: {:.3f}%", 100 * one), each / one, "x", AtMost(1));
}

}  // namespace accelstat
