#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "accelstat/client.h"
#include "proto/base/fd.h"
#include "proto/base/status.h"

namespace accelstat {

// One of our programs, running. A socket is its standard input and output, so each side sees the
// other end without polling. It has a session of its own: if our whole group is killed, it is left
// to clean up.
class ChildProgram {
 public:
  ChildProgram() = default;
  ChildProgram(const ChildProgram&) = delete;

  // `name` is looked for in $ACCEL_BIN, or else on PATH.
  absl::Status Start(const std::string& name, std::vector<std::string> args);

  // Some of its output, or nothing once it has ended.
  absl::StatusOr<std::string> Read(Client::Timeout timeout);

  // Ends its input, and waits for it to exit; after the timeout it is killed. An error has what it
  // wrote to standard error. Later calls give the same answer.
  absl::Status Finish(Client::Timeout timeout);

  pid_t pid() const { return pid_; }
  std::string log() const;

 private:
  absl::Status Failure(int wait_status) const;

  std::string name_;
  pid_t pid_ = 0;
  Fd socket_;  // Open until it has finished.
  Fd log_;
  absl::Status result_;
};

}  // namespace accelstat
