// The first device of a fake host, read in this process.
#pragma once

#include <fmt/ranges.h>

#include "driver/energy/energy_split.h"
#include "driver/sources/hardware/reader.h"
#include "tests/support/fake_host.h"

namespace accelstat {

// Microseconds by "UID" or "UID JOB".
using Charged = std::map<std::string, uint64_t>;

// A host's clocks, which the test moves.
struct TestClock {
  HostClock reader() const {
    return [this] { return now; };
  }
  void Pass(int64_t ms) {
    now.awake_ns += static_cast<uint64_t>(ms) * 1'000'000;
    now.unix_us += ms * 1000;
  }
  void Suspend(int64_t ms) {
    now.suspended_ns += static_cast<uint64_t>(ms) * 1'000'000;
    now.unix_us += ms * 1000;
  }

  Moment now{.awake_ns = 3'000'000'000'000'000, .unix_us = 1'740'787'200'000'000};
};

class ReadDevice {
 public:
  using MakeFinder = std::function<std::unique_ptr<DeviceFinder>(const HostRoots&)>;

  ReadDevice(const FakeHost& host, MakeFinder make, HostClock clock = Moment::Now)
      : roots_{host.sysfs(), Procfs(host.procfs()), std::move(clock)}, make_(std::move(make)) {
    Restart();
  }

  // As a new daemon does, with what the state has kept.
  void Restart() {
    reporter_.reset();
    split_ = {};
    const std::unique_ptr<DeviceFinder> finder = make_(roots_);
    info = finder->Find().devices.at(0);
    reporter_ = std::make_unique<Reporter>(finder->Open(info), Reporter::Options{roots_}, saved_);
  }

  Charged Read() {
    last = reporter_->Next();
    if (last.state) saved_.state = *last.state;
    saved_.until_us = last.covers.end_us;
    last.AddJoblessTime(kMaxClusters);
    split_.Split(last);
    Charged charged;
    for (const auto& [account, amount] : last.usage) {
      const std::string name =
          std::to_string(account.uid) + (account.job.empty() ? "" : " " + account.job);
      if (amount.time_us > 0) charged[name] += amount.time_us;
      if (amount.energy_uj > 0) energy_uj[name] += amount.energy_uj;
    }
    return charged;
  }

  std::string notes() const { return fmt::format("{}", fmt::join(last.condition.notes, "\n")); }
  DeviceReader& reader() { return reporter_->reader(); }
  const SourceState& state() const { return saved_.state; }

  DeviceInfo info;
  Report last;
  Charged energy_uj;  // Of all readings.

 private:
  HostRoots roots_;
  MakeFinder make_;
  SavedProgress saved_;
  EnergySplit split_;
  std::unique_ptr<Reporter> reporter_;
};

}  // namespace accelstat
