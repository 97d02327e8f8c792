// Reading sysfs and procfs, where any file may vanish, fail or block.
#pragma once

#include <dirent.h>

#include <cstdint>
#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/base/text.h"

namespace accelstat {

// Without the blanks around it. Nothing if it cannot be read, or has over 1 MiB.
std::optional<std::string> ReadKernelText(const std::string& path);

template <typename Number = uint64_t>
std::optional<Number> ReadKernelNumber(const std::string& path) {
  return ParseInteger<Number>(ReadKernelText(path).value_or(""));
}

struct CloseFolder {
  void operator()(DIR* folder) const { closedir(folder); }
};
using OpenFolder = std::unique_ptr<DIR, CloseFolder>;

// The names in a folder, with hwmon2 before hwmon10. None if it cannot be read.
std::vector<std::string> ListFolder(const std::string& path);

// The path with its links followed, or empty if it leads nowhere.
std::string ResolvedPath(const std::string& path);
std::string LastComponent(const std::string& path);
bool PathExists(const std::string& path);

// Nothing if there is no such clock, as for a process that has ended.
std::optional<uint64_t> ClockNs(clockid_t clock);

}  // namespace accelstat
