// A synthetic sysfs and procfs, laid out as the kernel does it.
#pragma once

#include "tests/support/files.h"

namespace accelstat {

class FakeHost {
 public:
  FakeHost();

  std::string sysfs() const { return dir_ / "sys"; }
  std::string procfs() const { return dir_ / "proc"; }
  // For a daemon that reads it often and mounts nothing.
  std::string Flags(std::string_view source = "drm") const;

  // Replaces a file at once, and makes its folders. A relative path is below the host's root.
  void Put(const std::string& path, std::string_view text) const;
  // Returns the device's folder. `node` is such as renderD128 or accel0.
  std::string AddDevice(const std::string& id, const std::string& driver,
                        const std::string& node = "renderD128") const;
  void RemoveNode(const std::string& node) const;

  // A higher pid has started later. `cgroup` is a path of version 2.
  void AddProcess(int pid, uint32_t uid, const std::string& cgroup = "/",
                  const std::string& command = "train") const;
  void EndProcess(int pid) const;
  void Hold(int pid, int fd, std::string_view fdinfo, const std::string& node = "renderD128") const;
  void Close(int pid, int fd) const;
  // Ends all processes.
  void Reboot();

 private:
  TempDir dir_;
  int boots_ = 0;
};

// The fdinfo of a client with one engine, gfx, and 1 MiB of vram.
std::string ClientText(uint64_t id, uint64_t busy_us);

std::string SlurmCgroup(int job);

}  // namespace accelstat
