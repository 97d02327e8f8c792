#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "proto/base/fd.h"
#include "proto/base/status.h"

namespace accelstat {

// An acceld that ends with this object, or with this process if that is killed.
class PrivateDaemon {
 public:
  PrivateDaemon() = default;
  PrivateDaemon(const PrivateDaemon&) = delete;
  ~PrivateDaemon();

  // Returns once it serves. Its warnings and errors go to our standard error. The error is
  // INVALID_ARGUMENT if it took the arguments for wrong usage.
  absl::Status Start(std::vector<std::string> args);

 private:
  pid_t pid_ = 0;
  Fd output_;
};

}  // namespace accelstat
