#include "proto/abi/gpu_page_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "proto/base/fd.h"
#include "proto/base/text.h"

namespace accelstat {

absl::StatusOr<std::unique_ptr<GpuPageFile>> GpuPageFile::Create(const std::string& folder,
                                                                 uint32_t index) {
  if (mkdir(folder.c_str(), 0755) == 0) chmod(folder.c_str(), 0755);
  if (struct stat info{};
      lstat(folder.c_str(), &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid != geteuid()) {
    return Invalid("{}: cannot make a folder of our own there", Printable(folder));
  }
  std::string path = fmt::format("{}/gpu{}", folder, index);
  const Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644));
  // Allocated now, since a write to a mapping on a full disk would kill the daemon.
  if (!file || fchmod(file.get(), 0644) != 0 ||
      (errno = posix_fallocate(file.get(), 0, sizeof(gpu::Page))) != 0) {
    return SystemError("{}: cannot create", Printable(path));
  }
  void* at = mmap(nullptr, sizeof(gpu::Page), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (at == MAP_FAILED) return SystemError("{}: cannot map", Printable(path));
  return std::make_unique<GpuPageFile>(std::move(path), *static_cast<gpu::Page*>(at));
}

GpuPageFile::~GpuPageFile() {
  Publish({.errors = {gpu::kDriverNotLoaded}});
  munmap(&page_, sizeof page_);
  unlink(path_.c_str());
  rmdir(path_.substr(0, path_.rfind('/')).c_str());
}

}  // namespace accelstat
