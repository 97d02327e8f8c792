// The first device of a fake host, read in this process.
#pragma once

#include <fmt/ranges.h>

#include "driver/sources/hardware/reader.h"
#include "tests/support/fake_host.h"

namespace accelstat {

// Microseconds by "UID" or "UID JOB".
using Charged = std::map<std::string, uint64_t>;

class ReadDevice {
 public:
  using MakeFinder = std::function<std::unique_ptr<DeviceFinder>(const HostRoots&)>;

  ReadDevice(const FakeHost& host, MakeFinder make)
      : roots_{host.sysfs(), Procfs(host.procfs())}, make_(std::move(make)) {
    Restart();
  }

  // As a new daemon does, with what the state has kept.
  void Restart() {
    const std::unique_ptr<DeviceFinder> finder = make_(roots_);
    info = finder->Find().devices.at(0);
    reporter_ =
        std::make_unique<Reporter>(finder->Open(info), Reporter::Options{roots_.procfs}, saved_);
  }

  Charged Read() {
    last = reporter_->Next();
    if (last.state) saved_.state = *last.state;
    saved_.until_us = last.covers.end_us;
    last.AddJoblessTime(kMaxClusters);
    Charged charged;
    for (const auto& [account, amount] : last.usage) {
      const std::string job = account.job.empty() ? "" : " " + account.job;
      charged[std::to_string(account.uid) + job] += amount.time_us;
    }
    return charged;
  }

  std::string notes() const { return fmt::format("{}", fmt::join(last.condition.notes, "\n")); }
  const SourceState& state() const { return saved_.state; }

  DeviceInfo info;
  Report last;

 private:
  HostRoots roots_;
  MakeFinder make_;
  SavedProgress saved_;
  std::unique_ptr<Reporter> reporter_;
};

}  // namespace accelstat
