// One reading of a GPU, with its scan of /proc, beside a stat of every descriptor.
#include <dirent.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "driver/sources/drm/drm.h"
#include "tests/bench/peers/measure.h"
#include "tests/support/fake_host.h"

namespace accelstat {
namespace {

constexpr int kScannedProcesses = 1000, kDescriptorsEach = 50, kStandInClients = 20;

// Sleeping processes. The first few hold a stand-in for a GPU, with a text bound over its fdinfo.
class Sleepers {
 public:
  Sleepers() {
    int ends[2];
    if (pipe(ends) != 0) Must(SystemError("pipe"));
    answers_ = Fd(ends[0]);
    const Fd answer(ends[1]);
    if (mknod((dir_ / "node").c_str(), S_IFCHR, makedev(226, 128)) != 0) Must(SystemError("mknod"));
    for (int i = 0; i < kScannedProcesses; ++i) {
      pids_.push_back(fork());
      if (pids_.back() == 0) Sleep(answer.get(), i < kStandInClients);
      AwaitAnswer();
      if (i < kStandInClients) BindText(pids_.back());
    }
  }
  ~Sleepers() {
    for (const pid_t pid : pids_) kill(pid, SIGKILL);
    for (const pid_t pid : pids_) waitpid(pid, nullptr, 0);
  }

  void RunATenth() {
    for (int i = 0; i < kScannedProcesses / 10; ++i) {
      kill(pids_[next_++ % pids_.size()], SIGUSR1);
      AwaitAnswer();
    }
  }

 private:
  [[noreturn]] void Sleep(int answer, bool is_client) const {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int fd = 0; fd < kDescriptorsEach; ++fd) dup2(answer, fd);
    close_range(kDescriptorsEach, ~0u, 0);
    close(0);
    open(is_client ? (dir_ / "node").c_str() : "/dev/null", O_PATH);
    sigset_t wake;
    sigemptyset(&wake);
    sigaddset(&wake, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wake, nullptr);
    while (write(1, "!", 1) == 1) sigwaitinfo(&wake, nullptr);
    _exit(0);
  }
  void AwaitAnswer() const {
    if (char byte = 0; read(answers_.get(), &byte, 1) != 1) Must(SystemError("no answer"));
  }
  void BindText(pid_t pid) const {
    const std::string name = std::to_string(pid), fdinfo = "/proc/" + name + "/fdinfo";
    std::filesystem::create_directory(dir_ / name);
    dir_.Write(name + "/0", ClientText(static_cast<uint64_t>(pid), 1000));
    if (mount((dir_ / name).c_str(), fdinfo.c_str(), nullptr, MS_BIND, nullptr) != 0)
      Must(SystemError("mount"));
  }

  TempDir dir_;
  Fd answers_;
  std::vector<pid_t> pids_;
  size_t next_ = 0;
};

// Returns how many are of a GPU.
int StatEveryDescriptor() {
  int found = 0;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    DIR* fds = opendir((process.path() / "fd").c_str());
    if (fds == nullptr) continue;
    while (const dirent* entry = readdir(fds)) {
      struct stat file {};
      found +=
          fstatat(dirfd(fds), entry->d_name, &file, 0) == 0 && major(file.st_rdev) == 226 ? 1 : 0;
    }
    closedir(fds);
  }
  return found;
}

}  // namespace

void BenchScan() {
  Sleepers sleepers;
  const FakeHost host;
  host.AddDevice("0000:03:00.0", "amdgpu");
  const std::unique_ptr<DeviceFinder> finder = MakeDrmFinder({host.sysfs(), Procfs()}, {});
  Reporter reporter(finder->Open(finder->Find().devices.at(0)), Reporter::Options(), {});
  const auto time = [](const std::function<size_t()>& count_clients) {
    const Clock::time_point start = Clock::now();
    if (count_clients() < kStandInClients) throw std::runtime_error("a scan missed clients");
    return static_cast<double>(ToNs(Clock::now() - start));
  };
  const auto ours = [&reporter] { return reporter.Next().processes.size(); };
  std::vector<std::vector<double>> idle, tenth, churn, every;
  time(ours);
  for (int round = 0; round < 30; ++round) {
    every.push_back({time(StatEveryDescriptor)});
    idle.push_back({time(ours)});
    sleepers.RunATenth();
    tenth.push_back({time(ours)});
    std::thread([] {}).join();  // It takes a pid, as a new process would.
    churn.push_back({time(ours)});
    time(ours);
  }
  const std::string rival = "a stat of every descriptor";
  Compare("read a GPU among 1,000 idle processes of 50 descriptors", Figure::Of(idle), rival,
          Figure::Of(every), AtMost(0.03));
  Compare("the same when a tenth of them ran", Figure::Of(tenth), rival, Figure::Of(every),
          AtMost(0.15));
  Compare("the same when all are idle, but a process has come and gone", Figure::Of(churn), rival,
          Figure::Of(every));
}

}  // namespace accelstat
