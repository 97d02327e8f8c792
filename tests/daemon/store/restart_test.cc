#include <sqlite3.h>
#include <sys/mount.h>

#include <csignal>

#include "daemon/store/history.h"
#include "daemon/store/migrations/migrate.h"
#include "proto/base/file.h"
#include "tests/daemon/sources/real_device.h"
#include "tests/daemon/store/uid_times.h"

namespace accelstat {
namespace {

class Restart : public testing::Test {
 protected:
  std::string Args(const std::string& more = "--speed 0") const {
    return fmt::format("--no-mount --state {} {}", state_.path(), more);
  }
  void RunSql(const std::string& text) const {
    sqlite3* db = nullptr;
    sqlite3_open(file_.c_str(), &db);
    EXPECT_EQ(sqlite3_exec(db, text.c_str(), nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(db);
  }
  std::map<std::string, std::string> Files() const {
    std::map<std::string, std::string> files;
    for (const auto& file : std::filesystem::directory_iterator(state_.path())) {
      files[file.path()] = Slurp(file.path());
    }
    return files;
  }
  void LeaveState(int signal) const {
    TestDaemon daemon(Args());
    Output(daemon.Ctl("advance 1s"));
    daemon.Stop(signal);
  }
  void ExpectReportedAndUntouched(const std::string& why) const {
    const auto before = Files();
    {
      TestDaemon daemon(Args());
      Output(daemon.Ctl("advance 1s") + " && " + daemon.Ctl("clear fw_thread_stats"));
      EXPECT_GT(daemon.Number("inference_count"), 0u);
      EXPECT_EQ(TimesOfReport(daemon.CtlJson("report")), TimesOfTotals(daemon.CtlJson("stats")));
      const Outcome status = Shell(daemon.Ctl("status"));
      EXPECT_EQ(status.status, 1);
      EXPECT_THAT(status.out, HasSubstr(why));
      EXPECT_EQ(daemon.Stop(SIGTERM), 1);
      EXPECT_THAT(daemon.process().err(), HasSubstr("the latest usage is not saved"));
    }
    EXPECT_TRUE(Files() == before) << why;
  }

  TempDir state_;
  std::string file_ = state_ / "state.db";
};

TEST_F(Restart, KeepsTotalsClearedFilesCountsAndHistory) {
  const std::string args = Args("--speed 0 --chip rio --devices 2");
  TestDaemon daemon(args);
  Output(daemon.Ctl("inject crash --device 0"));
  daemon.WaitForText("firmware/crash_count", "1");
  daemon.WaitForText("firmware/status", "ok");
  const auto everything = [&] {
    Json all = Json::array({TimesOfReport(daemon.CtlJson("report"))});
    for (const uint32_t device : {0u, 1u}) {
      const Json stats = daemon.CtlJson(fmt::format("stats --device {}", device));
      all.insert(all.end(), {stats["uids"], stats["metrics"]["inference_count"]});
      for (const char* file : {"tpu_usage", "inference_count", "firmware/crash_count"}) {
        all.push_back(Must(daemon.Connect().Get(file, device)).text());
      }
    }
    return all;
  };
  for (const int signal : {SIGTERM, SIGKILL}) {
    for (const char* command :
         {"advance 1s", "clear tpu_usage", "clear inference_count", "advance 100ms"}) {
      Output(daemon.Ctl(command));
    }
    const Json before = everything();
    const uint64_t gaps = daemon.Number("firmware/gap_count");
    daemon.Stop(signal);
    daemon.Start(args);
    EXPECT_EQ(everything(), before);
    // Its firmware died with it, and only a clean stop asks for a last report.
    EXPECT_EQ(daemon.Number("firmware/gap_count"), gaps + (signal == SIGKILL ? 1 : 0));
  }
  const Json before = everything();
  daemon.Stop(SIGTERM);
  daemon.Start(Args("--speed 0 --chip rio"));
  daemon.Stop(SIGTERM);
  daemon.Start(args);
  EXPECT_EQ(everything(), before) << "a run with fewer devices lost the others";
}

TEST_F(Restart, IdleReportsLeaveNoGap) {
  TestFirmware firmware("--idle");
  const std::string args = Args("--device " + firmware.path());
  TestDaemon daemon(args);
  for (const int signal : {SIGKILL, SIGKILL, SIGTERM}) {
    for (int i = 0; i < 5; ++i) daemon.Number("tpu_utilization");
    daemon.Stop(signal);
    daemon.Start(args);
    EXPECT_EQ(daemon.Number("firmware/gap_count"), 0u);
  }
}

TEST_F(Restart, BuffersThatWentElsewhereAfterACleanStopAreAGap) {
  TestFirmware firmware("--idle");
  const std::string device = "--device " + firmware.path();
  TestDaemon daemon(Args(device));
  for (int i = 0; i < 5; ++i) daemon.Number("tpu_utilization");
  daemon.Stop(SIGTERM);
  TestDaemon("--no-mount " + device).Number("tpu_utilization");
  daemon.Start(Args(device));
  EXPECT_EQ(daemon.Number("firmware/gap_count"), 1u);
}

TEST_F(Restart, AStopFailsIfItsFirmwareGivesNoLastReport) {
  TestDaemon daemon(Args(""));
  kill(ChildrenOf(daemon.process().pid()).at(0), SIGSTOP);
  EXPECT_EQ(daemon.Stop(SIGTERM), 1);
  EXPECT_THAT(daemon.process().err(), HasSubstr("the last report is lost"));
}

TEST_F(Restart, RefusesALiveDaemonsStateAReplayAndAnotherChip) {
  const TempDir other;
  const auto expect_refused = [&](const std::string& args, const std::string& why) {
    const Outcome outcome = Shell(fmt::format("acceld --socket {} {}", other / "s", Args(args)));
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr(why));
  };
  TestDaemon daemon(Args());
  expect_refused("", "another acceld keeps its state here");
  daemon.Stop(SIGTERM);
  expect_refused("--replay " + SourcePath("tests/data/usage/janeiro-v2.bin"),
                 "count the buffers again");
  expect_refused("--chip rio", "the totals are those of a janeiro");
}

TEST_F(Restart, OpensVersion1) {
  RunSql(Slurp(SourcePath("tests/data/state/version-1.sql")));
  const TestDaemon daemon(Args("--idle --chip rio"));
  EXPECT_EQ(TimesOfTotals(daemon.CtlJson("stats")), (UidTimes{{-7, 5}, {1000, 740}}));
  EXPECT_EQ(ParseTpuUsage(Must(daemon.Connect().Get("tpu_usage")).text()), (UidTimes{{-7, 5}}));
  EXPECT_EQ(daemon.Number("firmware/crash_count"), 2u);
  EXPECT_EQ(daemon.Number("firmware/watchdog_timeout_count"), 3u);
  EXPECT_EQ(daemon.Number("firmware/gap_count"), 2u);  // The stored one, and this new boot.
  EXPECT_THAT(Output(daemon.Ctl("report --by minute --csv | cut -d, -f1,2,3,5")),
              "start,end,uid,time_us\n"
              "2025-02-28T00:00:00Z,2025-03-01T00:00:00Z,1000,700\n"
              "2025-03-01T00:00:00Z,2025-03-01T00:01:00Z,1000,40\n"
              "2025-03-01T00:01:00Z,2025-03-01T00:02:00Z,-7,5\n");
}

TEST_F(Restart, OpensVersion1WithExtras) {
  RunSql(Slurp(SourcePath("tests/data/state/version-1.sql")) +
         Slurp(SourcePath("tests/data/state/version-1-extras.sql")));
  const StoredDevices devices = Must(History(Must(StateFile::Claim(state_.path()))).Load({}));
  const UidSeries& series = devices.at(0).totals.value().uid_series;
  ASSERT_EQ(series.series().size(), 1u);
  EXPECT_EQ(series.series()[0].uid, 42);
  EXPECT_EQ(series.series()[0].time_us, 600u);
  EXPECT_EQ(series.overflow_us(), 100u + 40 + 5);
}

TEST_F(Restart, OpensVersion2AsDoesAReplay) {
  RunSql(Slurp(SourcePath("tests/data/state/version-2.sql")));
  const DeviceRecords records = Must(History().LoadReadOnly(file_));
  EXPECT_EQ(records.begin()->second.source().meter().energy_uj().highest(), 9500u);
  const FakeHost host;
  const std::string kept = host.Flags() + "--state " + state_.path();
  for (const std::string& args :
       {kept, kept, "--no-mount --replay " + SourcePath("tests/data/recordings/v2.rec")}) {
    const TestDaemon daemon(args);
    const Json stats = daemon.CtlJson("stats"), report = daemon.CtlJson("report --per job --idle");
    EXPECT_EQ(stats["device"]["id"], "0000:03:00.0");
    EXPECT_EQ(TimesOfTotals(stats), (UidTimes{{1000, 740}}));
    EXPECT_EQ(stats["jobs"],
              Json::parse(R"([{"uid":1000,"job":"slurm:7","time_us":640,"energy_uj":6400}])"));
    EXPECT_EQ(stats["engines"][0]["time_us"], 740);
    EXPECT_EQ(SumsOf(report), (Sums{{"1000", 100}, {"1000 slurm:7", 640}}));
    EXPECT_EQ(SumsOf(report, "energy_uj"),
              (Sums{{"-1 (idle)", 2100}, {"1000", 1000}, {"1000 slurm:7", 6400}}));
    EXPECT_EQ(report["recoveries"].size(), args == kept ? 1u : 0u);
  }
}

// tests/data/make_version_3.py says what the two samples hold.
TEST_F(Restart, OpensVersion3AsDoesAReplay) {
  RunSql(Slurp(SourcePath("tests/data/state/version-3.sql")));
  const FakeHost host;
  for (const std::string& args :
       {host.Flags() + "--state " + state_.path(),
        "--no-mount --replay " + SourcePath("tests/data/recordings/v3.rec")}) {
    const TestDaemon daemon(args);
    EXPECT_EQ(TimesOfTotals(daemon.CtlJson("stats")), (UidTimes{{1000, 740}}));
    const Json report = daemon.CtlJson("report --per job --idle --until 2025-04");
    EXPECT_EQ(SumsOf(report), (Sums{{"1000", 100}, {"1000 slurm:7", 640}}));
    EXPECT_EQ(SumsOf(report, "energy_uj"), (Sums{{"-1 (idle)", 2100}, {"1000 slurm:7", 6400}}));
    EXPECT_EQ(report["gaps"].at(0)["start"], "2025-03-01T00:00:00Z");
    EXPECT_EQ(report["gaps"].at(0)["cause"], "stalled");
  }
}

TEST(Migration, KeepsEachSourcesCounters) {
  const SourceState nvml = StateOfBaselines({{"boot", 9},
                                             {"charged_to", 5},
                                             {"sampled", 6},
                                             {"process/100/77", 40},
                                             {"process/200/88", UINT64_MAX}},
                                            "nvml");
  EXPECT_EQ(nvml.boot_id(), 9u);
  EXPECT_EQ(nvml.nvml().charged_to_ns(), 5u);
  EXPECT_EQ(nvml.nvml().last_sample_us(), 6u);
  EXPECT_EQ(nvml.nvml().processes().at(100).start(), 77u);
  EXPECT_EQ(nvml.nvml().processes().at(100).charged_us(), 40u);
  EXPECT_FALSE(nvml.nvml().processes().at(200).has_charged_us());

  const SourceState xe = StateOfBaselines(
      {{"counter/7/cycles/a/b", 3}, {"gone/7", 4}, {"hz/a/b", 19}, {"unread/55", 1}, {"whole", 8}},
      "drm");
  EXPECT_EQ(xe.drm().clients().at(7).busy_cycles().at("a/b"), 3u);
  EXPECT_EQ(xe.drm().clients().at(7).gone_at_ns(), 4u);
  EXPECT_EQ(xe.drm().engine_hz().at("a/b"), 19u);
  EXPECT_THAT(xe.drm().unread_pids(), testing::ElementsAre(55));
  EXPECT_EQ(xe.drm().device_busy_us().highest(), 8u);
}

TEST_F(Restart, LeavesNewerAndForeignDatabasesAlone) {
  LeaveState(SIGTERM);
  RunSql("PRAGMA user_version = 4");
  ExpectReportedAndUntouched("needs a newer acceld");
  RunSql("PRAGMA application_id = 1");
  ExpectReportedAndUntouched("another program's database");
}

TEST_F(Restart, ServesOnWithAFullDiskAndCatchesUp) {
  if (mount("tmpfs", state_.path().c_str(), "tmpfs", 0, "size=1m") != 0) {
    GTEST_SKIP() << "needs the right to mount a tmpfs";
  }
  const std::shared_ptr<void> unmount(nullptr,
                                      [&](void*) { umount2(state_.path().c_str(), MNT_DETACH); });
  TestFirmware firmware("--speed 0");
  const std::string args = Args("--device " + firmware.path());
  const auto fill = [&] { Shell("cat /dev/zero > " + state_ / "filler"); };
  fill();
  TestDaemon daemon(args);
  const auto problem = [&] { return Must(daemon.Connect().Devices()).store_problem(); };
  // Full from the start, and then while running.
  for (int round = 0; round < 2; ++round) {
    fill();
    WaitUntil("the disk is full", [&] {
      Output(daemon.Ctl("advance 1s"));
      return !problem().empty();
    });
    EXPECT_THAT(problem(), HasSubstr("disk is full"));
    const uint64_t count = daemon.Number("inference_count");
    Output(daemon.Ctl("advance 1s"));
    EXPECT_GT(daemon.Number("inference_count"), count);
    std::filesystem::remove(state_ / "filler");
    WaitUntil("it saves again", [&] { return problem().empty(); });
  }
  daemon.Stop(SIGKILL);
  fill();
  daemon.Start(args);
  EXPECT_EQ(daemon.Number("firmware/gap_count"), 0u);
  const Json stats = daemon.CtlJson("stats"), report = daemon.CtlJson("report");
  const Json ledger = firmware.StopForLedger();
  ExpectEqualsLedger(stats, ledger);
  EXPECT_EQ(TimesOfReport(report), TimesOfTotals(ledger));
}

}  // namespace
}  // namespace accelstat
