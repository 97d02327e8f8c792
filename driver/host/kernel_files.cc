#include "driver/host/kernel_files.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "proto/base/file.h"

namespace accelstat {

std::optional<std::string> ReadKernelText(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path, 1 << 20);
  return text.ok() ? std::optional(std::string(Trim(*text))) : std::nullopt;
}

std::vector<std::string> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator next(path, error), end; !error && next != end;
       next.increment(error)) {
    names.push_back(next->path().filename());
  }
  std::sort(names.begin(), names.end(), [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return names;
}

std::string ResolvedPath(const std::string& path) {
  std::error_code error;
  return std::filesystem::canonical(path, error);
}

std::string LastComponent(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool PathExists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::optional<uint64_t> ClockNs(clockid_t clock) {
  timespec now{};
  if (clock_gettime(clock, &now) != 0) return std::nullopt;
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(now.tv_nsec);
}

}  // namespace accelstat
