#include "tests/support/fake_host.h"

#include "proto/base/file.h"

namespace accelstat {
namespace {

namespace fs = std::filesystem;

std::string ClassFolderOf(const std::string& node) {
  return fmt::format("sys/class/{}/{}", node.starts_with("accel") ? "accel" : "drm", node);
}

}  // namespace

FakeHost::FakeHost() {
  fs::create_directories(sysfs());
  Reboot();
}

std::string FakeHost::Flags(std::string_view source) const {
  return fmt::format("--no-mount --poll 10ms --source {} --sysfs {} --procfs {} ", source, sysfs(),
                     procfs());
}

void FakeHost::Put(const std::string& path, std::string_view text) const {
  const fs::path whole = fs::path(dir_.path()) / path;
  fs::create_directories(whole.parent_path());
  fs::rename(dir_.Write("draft", text), whole);
}

std::string FakeHost::AddDevice(const std::string& id, const std::string& driver,
                                const std::string& node) const {
  std::string folder = sysfs() + "/devices/pci0000:00/" + id;
  Put(folder + "/uevent", "DRIVER=" + driver + "\n");
  Put(ClassFolderOf(node) + "/dev", fmt::format("{}:{}\n", node.starts_with("accel") ? 261 : 226,
                                                node.substr(node.find_first_of("0123456789"))));
  fs::create_symlink(folder, dir_ / ClassFolderOf(node) + "/device");
  return folder;
}

void FakeHost::RemoveNode(const std::string& node) const {
  fs::remove_all(dir_ / ClassFolderOf(node));
}

void FakeHost::AddProcess(int pid, uint32_t uid, const std::string& cgroup,
                          const std::string& command) const {
  const std::string folder = fmt::format("proc/{}/", pid);
  Put(folder + "stat",
      fmt::format("{0} ({1}) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {0} 0\n", pid, command));
  Put(folder + "cgroup", "0::" + cgroup + "\n");
  Put(folder + "status",
      fmt::format("Name:\t{0}\nPPid:\t1\nUid:\t{1}\t{1}\t{1}\t{1}\n", command, uid));
  fs::create_directories(dir_ / folder + "fd");
}

void FakeHost::EndProcess(int pid) const {
  fs::rename(fmt::format("{}/{}", procfs(), pid), dir_ / "ended");
  fs::remove_all(dir_ / "ended");
}

void FakeHost::Hold(int pid, int fd, std::string_view fdinfo, const std::string& node) const {
  Put(fmt::format("proc/{}/fdinfo/{}", pid, fd), fdinfo);
  const std::string link = fmt::format("{}/{}/fd/{}", procfs(), pid, fd);
  if (fs::is_symlink(link)) return;
  fs::create_symlink((node.starts_with("accel") ? "/dev/accel/" : "/dev/dri/") + node, link);
}

void FakeHost::Close(int pid, int fd) const {
  for (const char* folder : {"fd", "fdinfo"})
    fs::remove(fmt::format("{}/{}/{}/{}", procfs(), pid, folder, fd));
}

void FakeHost::Reboot() {
  fs::remove_all(procfs());
  Put("proc/sys/kernel/random/boot_id", fmt::format("00000000-0000-4000-8000-{:012}\n", ++boots_));
}

std::string ClientText(uint64_t id, uint64_t busy_us) {
  return fmt::format(
      "pos:\t0\ndrm-driver:\ttoy\ndrm-client-id:\t{}\ndrm-engine-gfx:\t{} ns\n"
      "drm-resident-vram:\t1024 KiB\n",
      id, busy_us * 1000);
}

std::string SlurmCgroup(int job) {
  return fmt::format("/system.slice/slurmstepd.scope/job_{}/step_0", job);
}

}  // namespace accelstat
