#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "proto/base/fd.h"
#include "proto/base/status.h"

namespace accelstat {

// An accel-fwsim that we started. It is killed and reaped when this goes.
class FirmwareProcess {
 public:
  static absl::StatusOr<std::unique_ptr<FirmwareProcess>> Start(std::vector<std::string> args);
  FirmwareProcess(pid_t pid, Fd socket) : pid_(pid), socket_(std::move(socket)) {}
  ~FirmwareProcess();

  pid_t pid() const { return pid_; }
  int socket() const { return socket_.get(); }
  void Kill() const;
  // Does not wait. True once the process is gone.
  bool Reap();

 private:
  pid_t pid_;
  Fd socket_;
};

}  // namespace accelstat
