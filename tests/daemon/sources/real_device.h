// What the tests of real devices ask a daemon.
#pragma once

#include "tests/e2e/harness/harness.h"
#include "tests/support/fake_host.h"

namespace accelstat {

// Returns once the totals have a reading that began after the call.
inline void Settle(const TestDaemon& daemon, uint32_t device = 0) {
  Client client = daemon.Connect();
  // The first may share a scan that another device began earlier.
  for (int i = 0; i < 2; ++i) Must(client.Processes(true, device));
}

// One field of a report's rows, by "UID" or "UID JOB".
using Sums = std::map<std::string, uint64_t>;
inline Sums SumsOf(Json report, const char* field = "time_us") {
  Sums sums;
  for (Json& row : report["rows"]) {
    const std::string job = row["job"].is_null() ? "" : " " + row["job"].get<std::string>();
    if (row[field] > 0) sums[row["uid"].dump() + job] += row[field].get<uint64_t>();
  }
  return sums;
}

inline Sums JobTimes(const TestDaemon& daemon, uint32_t device = 0) {
  Settle(daemon, device);
  return SumsOf(daemon.CtlJson(fmt::format("report --per job --device {}", device)));
}

// A GPU with a meter, and two users' processes that have not used it yet.
struct SharedGpu {
  SharedGpu() {
    host.AddProcess(100, 1001, SlurmCgroup(7), "python");
    host.AddProcess(200, 1002, "/system.slice/infer.service", "=cmd\x1b[2J");
    host.Put(folder + "/hwmon/hwmon0/temp1_input", "61000\n");
    Use(0, 0, 1'000'000);
  }
  // All three are lifetime counters.
  void Use(uint64_t first_us, uint64_t second_us, uint64_t meter_uj) const {
    host.Hold(100, 3, ClientText(1, first_us));
    host.Hold(200, 3, ClientText(2, second_us));
    host.Put(folder + "/hwmon/hwmon0/energy1_input", std::to_string(meter_uj));
  }

  FakeHost host;
  std::string folder = host.AddDevice("0000:03:00.0", "i915");
};

}  // namespace accelstat
