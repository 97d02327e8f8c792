#pragma once

#include <string>
#include <vector>

#include "daemon/config.h"

namespace accelstat {

// Makes the folders that the daemon needs, and removes those it made when it goes.
class Folders {
 public:
  Folders() = default;
  Folders(const Folders&) = delete;
  ~Folders();

  // Fills in the default paths, makes them absolute, and makes their folders.
  absl::Status Prepare(Config& config);

 private:
  absl::Status Make(const std::string& path, mode_t mode);
  absl::Status MakeUserFolder();

  std::vector<std::string> made_;
};

}  // namespace accelstat
