#include "tools/client/testing/private_folder.h"

#include <sys/random.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/base/text.h"

namespace accelstat {

absl::StatusOr<std::filesystem::path> UnusedFolder() {
  uint64_t random = 0;
  if (getentropy(&random, sizeof random) != 0) return SystemError("cannot choose a folder's name");
  // /dev/shm is in memory, where the tree is made several times faster than on a disk.
  const char* const parents[] = {std::getenv("TMPDIR"), "/dev/shm", "/tmp"};
  for (const char* parent : parents) {
    if (parent == nullptr || access(parent, W_OK | X_OK) != 0) continue;
    std::error_code error;
    std::filesystem::path folder =
        std::filesystem::canonical(parent, error) / fmt::format("accelstat-{:016x}", random);
    const bool fits = (folder / kSocketName).native().size() < sizeof(sockaddr_un::sun_path);
    if (!error && fits) return folder;
  }
  return absl::FailedPreconditionError("set $TMPDIR to a writable folder with a short path");
}

absl::Status CheckOwnFolder(const std::filesystem::path& folder) {
  if (struct stat info{}; lstat(folder.c_str(), &info) == 0 && info.st_uid == geteuid())
    return absl::OkStatus();
  return Error(absl::StatusCode::kPermissionDenied, "{}: another user made it first",
               Printable(folder.native()));
}

std::string LibraryPathWith(const std::string& first) {
  const char* rest = std::getenv("LD_LIBRARY_PATH");
  return rest != nullptr && *rest != '\0' ? first + ":" + rest : first;
}

}  // namespace accelstat
