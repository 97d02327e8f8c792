#include "tests/support/files.h"

#include <sys/stat.h>

#include <cstdlib>

#include "proto/base/file.h"

namespace accelstat {

std::string SourcePath(std::string_view relative) {
  return fmt::format("{}/{}", ACCEL_SOURCE_DIR, relative);
}

std::string ProgramPath(std::string_view name) { return fmt::format("{}/{}", ACCEL_BIN_DIR, name); }

std::string SharedPath(std::string_view relative) {
  const char* given = std::getenv("ACCEL_SHARED_DATA");
  return fmt::format("{}/{}", given != nullptr ? given : SourcePath("../shared/data"), relative);
}

std::string Slurp(const std::string& path) { return Must(ReadFile(path, size_t{1} << 30)); }

TempDir::TempDir() : path_("/tmp/accel-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) Must(SystemError("mkdtemp"));
  chmod(path_.c_str(), 0755);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::Write(std::string_view name, std::string_view contents) const {
  Must(WriteFile(*this / name, contents));
  return *this / name;
}

}  // namespace accelstat
