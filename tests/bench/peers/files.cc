#include <fcntl.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "accelstat/mapped.h"
#include "proto/base/time.h"
#include "tests/bench/peers/measure.h"

namespace accelstat {
namespace {

class OtherMount {
 public:
  explicit OtherMount(const std::string& command)
      : server_(fmt::format("exec {} {}", command, dir_.path())) {
    WaitUntil(command + " has mounted", [this] { return IsMounted(dir_.path()); });
  }
  ~OtherMount() { Shell("umount -l " + dir_.path()); }
  std::string operator/(std::string_view name) const { return dir_ / name; }

 private:
  TempDir dir_;
  Process server_;
};

void ReadTogether(const std::string& path, int readers, int reads) {
  std::vector<std::jthread> threads(static_cast<size_t>(readers));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < reads / readers; ++i) ReadWhole(path);
    });
  }
}

void BenchManyReaders(const TestDaemon& daemon, const std::string& path) {
  constexpr int kReads = 6400;
  const auto each =
      Interleave({[&] { ReadTogether(path, 64, kReads); }, [&] { ReadTogether(path, 1, kReads); }},
                 9, 1, kReads);
  Compare("a read among 64 readers", each[0], "one reader", each[1], AtLeast(1));
  const auto asked = [&] {
    return Must(daemon.Connect().Devices()).devices(0).health().buffers_received();
  };
  const Clock::time_point start = Clock::now();
  const uint64_t before = asked();
  ReadTogether(path, 64, 10 * kReads);
  const auto requests = static_cast<double>(asked() - before - 1);
  PrintRow("mailbox requests, 64 readers",
           fmt::format("{:.0f} for {} reads", requests, 10 * kReads), "one for each `--max-age`",
           requests / std::chrono::duration<double>(Clock::now() - start).count(), " a second",
           AtMost(100));
}

// tools/bench has put a tmpfs on /run.
void BenchPlainTree() {
  const TestDaemon daemon("--no-mount --tree /run/bench-tree");
  std::ofstream("/run/bench-file") << "123456789\n";
  const auto each =
      Interleave({[] { ReadWhole("/run/bench-tree/usage/tpu_active_cycles"); },
                  [] { ReadWhole(kSysfsAttribute); }, [] { ReadWhole("/run/bench-file"); }},
                 101, 200);
  Compare("the same in the plain tree, on tmpfs", each[0], "sysfs", each[1], AtMost(0.6));
  Compare("the same", each[0], "any file on tmpfs", each[2]);
}

void BenchMapped(const TestDaemon& daemon) {
  constexpr int kReads = 1000;
  const MappedSnapshot page = Must(MappedSnapshot::Open(daemon.socket()));
  const size_t index = Must(page.Find("tpu_active_cycles"));
  const Fd attribute(open(kSysfsAttribute.c_str(), O_RDONLY));
  char text[64];
  const auto each = Interleave({[&] {
                                  for (int i = 0; i < kReads; ++i) Must(page.Value(index));
                                },
                                [&] {
                                  for (int i = 0; i < kReads; ++i)
                                    if (pread(attribute.get(), text, sizeof text, 0) <= 0)
                                      std::abort();
                                },
                                [&] {
                                  for (int i = 0; i < kReads; ++i) Must(page.Read());
                                }},
                               21, 20, kReads);
  Compare("a counter from the mapped snapshot", each[0], "pread of sysfs", each[1], AtLeast(20));
  Compare("the whole mapped snapshot", each[2], "pread of sysfs", each[1]);
}

}  // namespace

void BenchFiles() {
  const TestDaemon daemon("");
  const std::string path = daemon.Usage("tpu_active_cycles");
  {
    const OtherMount constant(fmt::format("/proc/{}/exe --serve-constant", getpid())),
        lxcfs("lxcfs -f -p /run/lxcfs.pid");
    std::vector<std::function<void()>> rivals;
    for (const std::string& file :
         {path, constant / "file", lxcfs / "proc/uptime", kSysfsAttribute}) {
      rivals.emplace_back([file] { ReadWhole(file); });
    }
    const std::vector<Figure> each = Interleave(rivals, 101, 200);
    Compare("open, read, close a counter", each[0], "constant FUSE server", each[1], AtMost(0.5));
    Compare("the same", each[0], "lxcfs `uptime`", each[2], AtLeast(1));
    Compare("the same", each[0], "sysfs", each[3]);
  }
  BenchPlainTree();
  BenchManyReaders(daemon, path);
  BenchMapped(daemon);
}

}  // namespace accelstat
