// The first device of a fake host, read in this process.
#pragma once

#include <fmt/ranges.h>

#include "driver/report/shares.h"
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
    reporter_ = std::make_unique<Reporter>(finder->Open(info), roots_.procfs, saved_, true);
  }

  Charged Read() {
    last = reporter_->Next();
    last.baselines.ApplyTo(saved_);
    Charged charged;
    ForEachShare(last, [&charged](int32_t uid, std::string_view job, const Amount& amount) {
      charged[fmt::format("{}{}{}", uid, job.empty() ? "" : " ", job)] += amount.time_us;
    });
    return charged;
  }

  std::string notes() const { return fmt::format("{}", fmt::join(last.condition.notes, "\n")); }
  size_t baseline_count() const { return saved_.size(); }

  DeviceInfo info;
  Report last;

 private:
  HostRoots roots_;
  MakeFinder make_;
  Baselines saved_;
  std::unique_ptr<Reporter> reporter_;
};

}  // namespace accelstat
