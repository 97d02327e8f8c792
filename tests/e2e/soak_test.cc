#include <atomic>
#include <thread>

#include "accelstat/context.h"
#include "proto/base/time.h"
#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

// A few seconds by default. $ACCEL_SOAK_SECONDS makes it a real soak, which also prints the
// daemon's memory and descriptors as it goes.
class Soak {
 public:
  explicit Soak(const TestDaemon& daemon) : daemon_(daemon) {}
  ~Soak() { Stop(); }

  void Repeat(std::function<void()> action, int pause_ms) {
    threads_.emplace_back([this, action = std::move(action), pause_ms] {
      while (!stop_) {
        EXPECT_NO_THROW(action());
        ++actions_;
        std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));  // Sets the load.
      }
    });
  }
  void Stop() {
    stop_ = true;
    threads_.clear();
  }

  uint64_t actions() const { return actions_; }
  ptrdiff_t Descriptors() const {
    return std::distance(
        std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", daemon_.process().pid())),
        {});
  }

 private:
  const TestDaemon& daemon_;
  std::atomic<bool> stop_ = false;
  std::atomic<uint64_t> actions_ = 0;
  std::vector<std::jthread> threads_;
};

void AddLoad(Soak& soak, const TestDaemon& daemon) {
  for (int reader = 0; reader < 256; ++reader) {
    soak.Repeat(
        [&daemon, last = uint64_t{0}]() mutable {
          const uint64_t now = std::stoull(Slurp(daemon.Usage("tpu_active_cycles")));
          EXPECT_GE(now, std::exchange(last, now));
        },
        250);
  }
  soak.Repeat([&daemon] { ParseTpuUsage(Slurp(daemon.Usage("tpu_usage"))); }, 2000);
  soak.Repeat(
      [&daemon] {
        Client client = daemon.Connect();
        DeviceContext context = Must(DeviceContext::Open(client));
        // A fault may refuse or fail the job; the context is dropped with it either way.
        context.Submit(Must(context.LoadNetwork(OneLayer())).id()).IgnoreError();
      },
      20);
  soak.Repeat(
      [&daemon, turn = size_t{0}]() mutable {
        // Those that lose nothing, so that the firmware's ledger covers the whole run.
        constexpr const char* kFaults[] = {"hang", "bad-size",         "late", "torn", "bad-count",
                                           "slow", "impossible-values"};
        const std::string fault = kFaults[turn++ % std::size(kFaults)];
        daemon.Connect()
            .Inject(fault, std::chrono::milliseconds(
                               fault == "hang" || fault == "late" || fault == "slow" ? 100 : 0))
            .IgnoreError();
      },
      400);
}

TEST(Soak, EndsWithExactTotalsAndNoDescriptorLeaked) {
  SKIP_WITHOUT_FUSE();
  const char* asked = std::getenv("ACCEL_SOAK_SECONDS");
  const int seconds = asked != nullptr ? std::stoi(asked) : 3;
  const TempDir dir;
  TestFirmware firmware(
      "--scenario " +
      dir.Write(
          "s.toml",
          fmt::format(
              "duration = {}\n[[tenant]]\nuid = 1\nuids = 100000\nrate = 3000\nnetwork = '{}'",
              seconds, dir.Write("tiny.csv", "Layer,M,N,K\na,2000,1,1\n"))));
  const TestDaemon daemon(
      fmt::format("--watchdog 1m --state {} --device {}", dir / "state", firmware.path()));
  Soak soak(daemon);
  const ptrdiff_t descriptors = soak.Descriptors();
  {
    const RawSocket deaf(daemon.socket());
    accel::v1::Request watch;
    watch.mutable_watch()->set_interval_ms(10);
    deaf.Write(Frame(watch));
    AddLoad(soak, daemon);
    Client client = daemon.Connect();
    while (absl::IsDeadlineExceeded(client.Wait(0, std::chrono::seconds(30)))) {
      fmt::print("{} actions, {} KiB resident, {} descriptors\n", soak.actions(),
                 ProcStatus(daemon.process().pid(), "VmRSS"), soak.Descriptors());
      std::fflush(stdout);
    }
    soak.Stop();
  }
  WaitUntil("every descriptor is closed", [&] { return soak.Descriptors() <= descriptors; });
  Output(daemon.Ctl("advance 1s"));
  Json totals = daemon.CtlJson("stats"), ledger = firmware.StopForLedger();
  // Past 65,536 uids, only their sum can be compared.
  for (Json* side : {&totals, &ledger}) {
    uint64_t sum = 0;
    for (const Json& row : (*side)["uids"]) {
      for (const uint64_t time_us : row["time_us"]) sum += time_us;
    }
    (*side)["uids"] = sum;
  }
  ExpectEqualsLedger(totals, ledger);
}

}  // namespace
}  // namespace accelstat
