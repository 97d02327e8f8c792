// What a bill says when usage may be missing, and what a daemon does with no flag that asks for it.
#include "proto/base/file.h"
#include "tests/daemon/faces/http/scrape.h"
#include "tests/daemon/sources/real_device.h"
#include "tests/daemon/store/uid_times.h"

namespace accelstat {
namespace {

using testing::AllOf;
using testing::ElementsAre;

std::vector<std::string> CausesOf(const Json& report) {
  std::vector<std::string> causes;
  for (const Json& gap : report["gaps"]) causes.push_back(gap["cause"]);
  return causes;
}

class KeptGpu : public testing::Test {
 protected:
  KeptGpu() {
    gpu_.Use(500, 0, 1'000'000);
    Settle(daemon_);
  }

  SharedGpu gpu_;
  TempDir dir_;
  std::string state_ = dir_ / "state";
  std::string args_ = gpu_.host.Flags() + "--state " + state_;
  TestDaemon daemon_{args_};
  const Sums used_ = {{"1001 slurm:7", 500}};
};

TEST_F(KeptGpu, TimeWhileTheDaemonWasDownIsAGapInEveryForm) {
  EXPECT_THAT(CausesOf(daemon_.CtlJson("report")), ElementsAre());
  EXPECT_THAT(Shell(daemon_.Ctl("report")).err, Not(HasSubstr("gap")));
  const int64_t before = std::time(nullptr);
  daemon_.Stop(SIGTERM);
  gpu_.Use(900, 0, 1'000'000);
  gpu_.host.EndProcess(100);  // Its last 400 us go with it.
  WaitUntil("a second has begun", [before] { return std::time(nullptr) > before + 1; });
  EXPECT_THAT(Shell("accelctl report --state " + state_).err, HasSubstr("(down)"));
  const int64_t restarted = std::time(nullptr);
  daemon_.Start(args_);

  const Json report = daemon_.CtlJson("report --per job");
  EXPECT_EQ(SumsOf(report), used_);
  ASSERT_THAT(CausesOf(report), ElementsAre("down"));
  EXPECT_EQ(report["gaps"][0]["device"], "0000:03:00.0");
  EXPECT_LT(report["gaps"][0]["start_unix_s"], restarted);
  EXPECT_GE(report["gaps"][0]["start_unix_s"], before - 1);
  EXPECT_GE(report["gaps"][0]["end_unix_s"], restarted);
  for (const char* form : {"report", "report --csv"}) {
    EXPECT_THAT(Shell(daemon_.Ctl(form)).err,
                HasSubstr("gap: usage of 0000:03:00.0 may be missing"));
  }
  EXPECT_THAT(CausesOf(daemon_.CtlJson("report --since 2020-01")),
              ElementsAre("before-history", "down"));
  EXPECT_THAT(CausesOf(daemon_.CtlJson("report --since 2020-01 --until 2020-02")),
              ElementsAre("before-history"));
}

// SQLite drops the log from a damaged byte on, and takes that for a power cut.
TEST_F(KeptGpu, ABillNamesTheDevicesThatWerePolledInItsRange) {
  EXPECT_THAT(Output(daemon_.Ctl("status")), HasSubstr("clients are polled"));
  EXPECT_EQ(daemon_.CtlJson("report")["polled"], Json::array({"0000:03:00.0"}));
  EXPECT_EQ(daemon_.CtlJson("report --since 2020-01 --until 2020-02")["polled"], Json::array());
  daemon_.Stop(SIGTERM);
  EXPECT_THAT(Shell("accelctl report --csv --state " + state_).err,
              HasSubstr("short clients may be missing: the clients of 0000:03:00.0"));
}

TEST(Gaps, ADamagedByteInAKilledDaemonsLogIsOne) {
  for (const bool own_firmware : {true, false}) {
    for (const double place : {0.0, 0.3, 0.8}) {
      TestFirmware firmware("--speed 0");
      const TempDir state;
      const std::string args =
          fmt::format("--no-mount --state {} {}", state.path(),
                      own_firmware ? "--speed 0" : "--device " + firmware.path());
      TestDaemon daemon(args);
      daemon.Stop(SIGTERM);
      daemon.Start(args);
      for (int i = 0; i < 10; ++i)
        Output(daemon.Ctl("get tpu_utilization && ") + daemon.Ctl("advance 100ms"));
      const UidTimes used = TimesOfReport(daemon.CtlJson("report"));
      daemon.Stop(SIGKILL);
      std::string log = Slurp(state / "state.db-wal");
      log[16 + static_cast<size_t>(place * static_cast<double>(log.size()))] ^= 1;
      Must(WriteFile(state / "state.db-wal", log));

      daemon.Start(args);
      const Json report = daemon.CtlJson("report");
      EXPECT_NE(TimesOfReport(report), used);
      EXPECT_THAT(CausesOf(report), ElementsAre(own_firmware ? "reset" : "skipped")) << place;
    }
  }
}

TEST(Gaps, AWriteThatAKillCutShortIsNone) {
  const TempDir state;
  TestFirmware firmware("--idle");
  const std::string args =
      fmt::format("--no-mount --max-age 0 --state {} --device {}", state.path(), firmware.path());
  TestDaemon daemon(args);
  // These reports change nothing, so their numbers are not stored.
  for (int i = 0; i < 5; ++i) daemon.CtlJson("stats");
  daemon.Stop(SIGKILL);
  Output("head -c 1500 /dev/zero >> " + state / "state.db-wal");
  daemon.Start(args);
  EXPECT_EQ(daemon.Number("firmware/gap_count"), 0u);
}

TEST_F(KeptGpu, AFileThatIsRemovedOrReplacedIsWrittenAgainWithNothingLost) {
  Output(daemon_.Ctl("backup " + dir_ / "early.db"));
  uint64_t used_us = 500;
  for (const std::string harm :
       {"rm state/state.db", "rm state/state.db-wal", "rm -r state",
        "cp early.db new && mv new state/state.db", "touch state/state.db"}) {
    for (const int signal : {SIGKILL, SIGTERM}) {
      gpu_.Use(++used_us, 0, 1'000'000);
      Settle(daemon_);
      daemon_.WhilePaused(fmt::format("cd {} && {}", dir_.path(), harm));
      if (signal == SIGKILL) {
        Output(daemon_.Ctl("report"));
        WaitUntil("it saves again", [&] { return Shell(daemon_.Ctl("status")).status == 0; });
      }
      EXPECT_EQ(daemon_.Stop(signal), signal == SIGKILL ? 128 + SIGKILL : 0) << harm;
      daemon_.Start(args_);
      EXPECT_EQ(JobTimes(daemon_), (Sums{{"1001 slurm:7", used_us}})) << harm;
      EXPECT_THAT(CausesOf(daemon_.CtlJson("report")), testing::Each("down")) << harm;
    }
  }
}

TEST_F(KeptGpu, AnIdleDaemonNoticesThatItsFileHasGone) {
  std::filesystem::remove(state_ + "/state.db");
  WaitUntil("it is back", [&] { return std::filesystem::exists(state_ + "/state.db"); });
  daemon_.Stop(SIGKILL);
  EXPECT_EQ(SumsOf(Json::parse(Output("accelctl report --per job --json --state " + state_))),
            used_);
}

TEST_F(KeptGpu, AFileThatIsOverwrittenInPlaceLeavesAGap) {
  Output(daemon_.Ctl("backup " + dir_ / "early.db"));
  gpu_.Use(900, 0, 1'000'000);
  Settle(daemon_);
  daemon_.Stop(SIGTERM);
  daemon_.Start(args_);
  Output(fmt::format("cp {} {}/state.db", dir_ / "early.db", state_));
  Output(daemon_.Ctl("report"));
  WaitUntil("it saves again", [&] { return Shell(daemon_.Ctl("status")).status == 0; });
  const Json report = daemon_.CtlJson("report --per job");
  if (SumsOf(report) != Sums{{"1001 slurm:7", 900}}) {
    EXPECT_THAT(CausesOf(report), testing::Contains("damaged"));
  }
}

TEST_F(KeptGpu, AFileThatIsTouchedOftenIsStillSaved) {
  for (uint64_t round = 1; round <= 6; ++round) {
    Output("touch " + state_ + "/state.db");
    gpu_.Use(500 + round, 0, 1'000'000);
    Settle(daemon_);
    WaitUntil("it saves again", [&] { return Shell(daemon_.Ctl("status")).status == 0; });
  }
  EXPECT_THAT(Output("ls " + state_), testing::Not(HasSubstr("damaged")));
  daemon_.Stop(SIGKILL);
  EXPECT_EQ(SumsOf(Json::parse(Output("accelctl report --json --state " + state_))),
            (Sums{{"1001", 506}}));
}

TEST_F(KeptGpu, ADeviceThatIsNotServedIsBilledByItsId) {
  daemon_.Stop(SIGTERM);
  daemon_.Start("--no-mount --speed 0 --state " + state_);
  Output(daemon_.Ctl("advance 1s"));
  const UidTimes simulated = TimesOfTotals(daemon_.CtlJson("stats"));
  EXPECT_EQ(SumsOf(daemon_.CtlJson("report --per job --device 0000:03:00.0")), used_);
  daemon_.Stop(SIGTERM);
  daemon_.Start(args_);
  EXPECT_EQ(TimesOfReport(daemon_.CtlJson("report --device simulated")), simulated);
  EXPECT_THAT(Shell(daemon_.Ctl("report --device nonesuch")).err,
              HasSubstr("no device 'nonesuch'"));
}

TEST_F(KeptGpu, ARecordingIsPrivate) {
  Output(daemon_.Ctl("record --duration 1ms " + dir_ / "run.rec"));
  EXPECT_EQ(Output("stat -c %a " + dir_ / "run.rec"), "600\n");
}

TEST_F(KeptGpu, AStopFailsIfALostFileCannotBeWrittenAgain) {
  daemon_.WhilePaused(fmt::format("rm -r {0} && touch {0}", state_));
  WaitUntil("status says so", [&] { return Shell(daemon_.Ctl("status")).status == 1; });
  EXPECT_EQ(JobTimes(daemon_), used_);
  EXPECT_EQ(daemon_.Stop(SIGTERM), 1);
}

TEST_F(KeptGpu, AStartWithoutItsSourceHidesNoRealUsageAndBillsNoSimulated) {
  daemon_.Stop(SIGTERM);
  daemon_.Start("--no-mount --speed 0 --state " + state_);
  Output(daemon_.Ctl("advance 1s"));
  EXPECT_EQ(SumsOf(daemon_.CtlJson("report --per job")), used_);
  EXPECT_THAT(Shell(daemon_.Ctl("report")).err, HasSubstr("simulated usage is left out"));
  EXPECT_EQ(TimesOfReport(daemon_.CtlJson("report --device 0")),
            TimesOfTotals(daemon_.CtlJson("stats")));
  daemon_.Stop(SIGTERM);
  EXPECT_EQ(SumsOf(Json::parse(Output("accelctl report --per job --json --state " + state_))),
            used_);
  EXPECT_EQ(Output("sqlite3 " + state_ +
                   "/state.db 'SELECT device, uid, job, sum(time_us), "
                   "time_basis FROM bill WHERE time_us > 0 GROUP BY uid'"),
            "0000:03:00.0|1001|slurm:7|500|measured\n");
}

TEST(Defaults, ARealSourceOnTheDefaultSocketKeepsAState) {
  const SharedGpu gpu;
  const TempDir home;
  // Root's own paths are the machine's, so root tries it as another user.
  const std::string user = geteuid() == 0 ? AsUser(1001) : "";
  if (geteuid() == 0) Output("chown 1001 " + home.path());
  const std::string env = fmt::format(
      "{0}env -u XDG_STATE_HOME -u ACCEL_SOCKET HOME={1} XDG_RUNTIME_DIR={1} ", user, home.path());
  const auto run = [&](const std::string& flags, uint64_t used_us, const std::string& source = "") {
    Process daemon(fmt::format("exec {}{} {}{}", env, ProgramPath("acceld"),
                               source.empty() ? gpu.host.Flags() : source, flags));
    daemon.WaitForOutput("ready");
    gpu.Use(used_us, 0, 1'000'000);
    Client client = Must(Client::Connect(home / "accel.sock"));
    for (int i = 0; i < 2; ++i) Must(client.Processes(true));
    const Json report = Json::parse(Output(env + ProgramPath("accelctl") + " report --json"));
    daemon.Signal(SIGTERM);
    EXPECT_EQ(daemon.Wait(), 0);
    return TimesOfReport(report)[1001];
  };
  EXPECT_EQ(run("--no-state", 100), 100u);
  EXPECT_FALSE(std::filesystem::exists(home / ".local"));
  EXPECT_EQ(run("", 300), 200u);
  EXPECT_EQ(run("", 700), 600u);
  EXPECT_EQ(run("", 900, "--no-mount"), 600u) << "without a real source";
  EXPECT_EQ(Output("stat -c %a " + home / ".local/state/accelstat/state.db"), "600\n");
}

TEST(Defaults, TheUnitServesRealDevices) {
  EXPECT_THAT(Slurp(SourcePath("tools/packaging/acceld.service")),
              HasSubstr("\nExecStart=acceld --source auto --state "));
}

TEST(Defaults, NamesThatAUserChoseAreForThatUserAndAdmins) {
  SKIP_UNLESS_ROOT();
  SKIP_WITHOUT_FUSE();
  const SharedGpu gpu;
  const TempDir dir;
  const std::string flags =
      fmt::format("--poll 10ms --source drm --sysfs {} --procfs {} --state {}", gpu.host.sysfs(),
                  gpu.host.procfs(), dir / "state");
  HttpDaemon daemon(flags);
  for (const int pid : {300, 301}) {
    gpu.host.AddProcess(pid, 1003,
                        fmt::format("/user.slice/user@1003.service/app-diary-{}.scope", pid));
    gpu.host.Hold(pid, 3, ClientText(static_cast<uint64_t>(pid), 40));
  }
  gpu.Use(500, 70, 1'000'000);
  Settle(daemon);
  daemon.Stop(SIGKILL);
  Output("fusermount3 -uz " + daemon.mount());
  daemon.Start("--listen 127.0.0.1:0 " + flags);

  for (const std::string& command :
       {daemon.Ctl("report --per job"), daemon.Ctl("stats"), daemon.Ctl("watch --count 1 --json"),
        daemon.Ctl("get accounts/jobs"), "cat " + daemon.File("accounts/jobs")}) {
    for (const uid_t uid : {0u, 1002u, 1003u, 1002u}) {
      const std::string shown = Output(AsUser(uid) + command);
      EXPECT_THAT(shown, AllOf(HasSubstr("slurm:7"), HasSubstr("unit:infer.service")));
      EXPECT_EQ(shown.find("diary") == std::string::npos, uid == 1002) << command << shown;
      EXPECT_EQ(shown.find("(private)") != std::string::npos, uid == 1002) << command << shown;
    }
  }
  const auto others_bill = [&](const std::string& options) {
    return SumsOf(Json::parse(Output(AsUser(1002) + daemon.Ctl("report --json " + options))));
  };
  EXPECT_EQ(others_bill("--per job --uid 1003"), (Sums{{"1003 (private)", 80}}));
  EXPECT_THAT(Shell(AsUser(1002) + daemon.Ctl("report --job unit:app-diary-300.scope")).err,
              HasSubstr("no job matches"));
  daemon.Scrape();
  EXPECT_EQ(
      Microseconds(
          daemon.Scrape()
              [R"x(accel_job_time_seconds_total{device="0",uid="1003",job_id="(private)"})x"]),
      80u);
  EXPECT_THAT(daemon.Curl("/metrics"), Not(HasSubstr("diary")));

  daemon.Stop(SIGTERM);
  daemon.Start("--no-mount " + flags + " --tree");
  EXPECT_THAT(Slurp(daemon.File("accounts/jobs")),
              AllOf(HasSubstr("(private)"), Not(HasSubstr("diary"))));
}

}  // namespace
}  // namespace accelstat
