#pragma once

#include <sys/mman.h>

#include "accel/v1/accel.pb.h"
#include "proto/base/fd.h"

namespace accelstat {

// A restart of the firmware must not read the scenario again: it may be gone, or be a pipe. So the
// first firmware keeps it in this file, which each later one inherits.
class KeptScenarioFile {
 public:
  std::string fd_text() {
    if (!file_) file_.Reset(memfd_create("accel-scenario", 0));
    return std::to_string(file_.get());
  }

  // Null until firmware has kept one.
  const accel::v1::KeptScenario* Read() {
    if (kept_.version() == 0 && file_ && lseek(file_.get(), 0, SEEK_SET) == 0) {
      kept_.ParseFromFileDescriptor(file_.get());
      kept_.clear_toml();
      kept_.clear_networks();
    }
    return kept_.version() != 0 ? &kept_ : nullptr;
  }

 private:
  Fd file_;
  accel::v1::KeptScenario kept_;
};

}  // namespace accelstat
