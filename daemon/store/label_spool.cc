#include "daemon/store/label_spool.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kMostSpooledBytes = 1 << 20;

bool IsTrustedFolder(const std::string& path) {
  struct stat info {};
  return lstat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode) && (info.st_mode & 022) == 0 &&
         (info.st_uid == 0 || info.st_uid == geteuid());
}

}  // namespace

absl::Status SpoolLabel(const std::string& socket, const accel::v1::LabelRequest& request) {
  const std::string folder = socket + ".labels";
  // A daemon that stops removes the folder of its socket, and all users must reach the next one.
  const std::string parent = std::filesystem::path(socket).parent_path();
  if (mkdir(parent.c_str(), 0755) == 0) chmod(parent.c_str(), 0755);
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
    return SystemError("{}: cannot create", Printable(folder));
  if (!IsTrustedFolder(folder)) return Invalid("{}: others may write there", Printable(folder));
  const std::string path = fmt::format("{}/{:020}-{}", folder, request.unix_us(), getpid());
  ACCEL_TRY(WriteFile(path, request.SerializeAsString()));
  return rename(path.c_str(), (path + ".v1").c_str()) == 0
             ? absl::OkStatus()
             : SystemError("{}: cannot rename", Printable(path));
}

void DrainLabels(const std::string& socket,
                 const std::function<bool(const accel::v1::LabelRequest&)>& take) {
  const std::string folder = socket + ".labels";
  if (!IsTrustedFolder(folder)) return;
  std::set<std::string> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().extension() == ".v1") paths.insert(entry->path());
  }
  for (const std::string& path : paths) {
    accel::v1::LabelRequest request;
    if (request.ParseFromString(ReadFile(path, kMostSpooledBytes).value_or("")) && !take(request))
      return;
    unlink(path.c_str());
  }
}

}  // namespace accelstat
