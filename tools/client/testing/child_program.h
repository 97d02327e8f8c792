#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "accelstat/client.h"
#include "proto/base/fd.h"
#include "proto/base/status.h"

namespace accelstat {

// One of our programs, running as a child. Its standard input and output are one socket, so each
// side notices at once when the other one ends. It has a session of its own, so that it can still
// clean up if our whole process group is killed.
class ChildProgram {
 public:
  // Starts the program in a way of the caller's own, with `socket` as its standard output.
  using Spawn = std::function<absl::StatusOr<pid_t>(std::vector<std::string> args, int socket)>;

  ChildProgram() = default;
  ChildProgram(const ChildProgram&) = delete;

  // Without `spawn`, `name` is looked for in $ACCEL_BIN, or else on PATH.
  absl::Status Start(const std::string& name, std::vector<std::string> args,
                     const Spawn& spawn = nullptr);

  // Starts an acceld on `socket_path`, and waits until it serves. If it does not, it has ended, and
  // the error is INVALID_ARGUMENT if it refused the flags.
  absl::Status StartDaemon(const std::string& socket_path, std::vector<std::string> flags,
                           Client::Timeout timeout, const Spawn& spawn = nullptr);

  // Ends its input, and waits for it to exit; after the timeout it is killed. An error has what it
  // wrote to standard error. Later calls give the same answer.
  absl::Status Finish(Client::Timeout timeout);

  pid_t pid() const { return pid_; }
  std::string log() const;

 private:
  absl::StatusOr<pid_t> SpawnWithLog(std::vector<std::string> args, int socket);
  // Some of its output, or nothing once it has ended.
  absl::StatusOr<std::string> Read(Client::Timeout timeout);
  absl::Status Failure(int wait_status) const;

  std::string name_;
  pid_t pid_ = 0;
  Fd socket_;  // Open until it has finished.
  Fd log_;
  absl::Status result_;
};

}  // namespace accelstat
