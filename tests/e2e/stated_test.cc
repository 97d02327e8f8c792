// Stated usage in scenarios, and the files that describe virtual GPUs.
#include <csignal>

#include "tests/daemon/sources/real_device.h"

namespace accelstat {
namespace {

constexpr uint64_t kStatedHourUs = 3'600'000'000;

constexpr char kStatedScenario[] = R"(
[[tenant]]
uid = 1001
job = "slurm:9"
account = "physics"
busy = 0.5
memory = "1 MiB"
start = "1h"
length = "2h"
every = "1d"
count = 2
[[tenant]]
uid = 1002
busy = 0.25
device = 1
end = "4h"
)";

TEST(StatedScenario, GivesTheSameBillOnEachKindOfDeviceAtAnySpeed) {
  const TempDir dir;
  for (const char* flags : {"--gpu t4 --speed 0", "--gpu t4 --speed max", "--gpu t4 --speed 500000",
                            "--speed 0", "--speed max"}) {
    SCOPED_TRACE(flags);
    const TestDaemon daemon(
        fmt::format("{} --no-mount --devices 2 --clock 2026-03-01 --scenario {}", flags,
                    dir.Write("two.toml", kStatedScenario)));
    Output(daemon.Ctl(std::string_view(flags).ends_with(" 0") ? "advance 2d" : "wait"));
    const Json bill = daemon.CtlJson("report --per job");
    EXPECT_EQ(SumsOf(bill), (Sums{{"1001 slurm:9", 2 * kStatedHourUs},
                                  {"1001 slurm:10", 2 * kStatedHourUs},
                                  {"1002", kStatedHourUs}}));
    // Each report rounds its shares to microseconds, and running time is cut anywhere.
    EXPECT_NEAR(static_cast<double>(SumsOf(bill, "held_share_us")["1002"]), 3.0 * kStatedHourUs,
                std::string_view(flags).ends_with(" 0") ? 0 : 100);
    EXPECT_EQ(bill["rows"][0]["account"], "physics");
    EXPECT_EQ(bill["rows"][0]["time_basis"], "simulated");
  }
  const Json simulated = Json::parse(Output("accelctl sim --json " + dir / "two.toml"));
  EXPECT_EQ(simulated["uids"][0]["time_us"].back(), 2 * kStatedHourUs);
}

TEST(StatedScenario, AFirstReportOfManyDaysIsSpreadOverThem) {
  const TempDir dir;
  for (const char* kind : {"--gpu t4", "--chip rio"}) {
    const TestDaemon daemon(
        fmt::format("{} --no-mount --speed max --clock 2026-03-01 --scenario {}", kind,
                    dir.Write("long.toml", "[[tenant]]\nuid = 1\nbusy = 0.5\nend = '12d'")));
    Output(daemon.Ctl("wait"));
    const Json bill = daemon.CtlJson("report --since 2026-03-01 --until 2026-03-02");
    EXPECT_NEAR(static_cast<double>(SumsOf(bill)["1"]), 12.0 * kStatedHourUs, 1) << kind;
    EXPECT_THAT(bill["gaps"], testing::IsEmpty()) << kind;
  }
}

TEST(StatedScenario, AGpuGoesOnWhereAKilledDaemonWas) {
  const TempDir dir;
  const std::string flags =
      fmt::format("--gpu t4 --speed 0 --no-mount --devices 2 --state {} --scenario {}",
                  dir / "state", dir.Write("two.toml", kStatedScenario));
  TestDaemon daemon(flags);
  for (const int signal : {SIGKILL, SIGTERM, SIGKILL}) {
    Output(daemon.Ctl("advance 80m"));
    daemon.Stop(signal);
    daemon.Start(flags);
  }
  const Json bill = daemon.CtlJson("report");
  EXPECT_EQ(SumsOf(bill), (Sums{{"1001", 2 * kStatedHourUs}, {"1002", kStatedHourUs}}));
  EXPECT_EQ(SumsOf(bill, "held_us"),
            (Sums{{"1001", 4 * kStatedHourUs}, {"1002", 4 * kStatedHourUs}}));
}

TEST(StatedScenario, ATenantWithANetworkHasItsJob) {
  const TempDir dir;
  const TestDaemon daemon(
      "--no-mount --speed max --scenario " +
      dir.Write("job.toml",
                "[[tenant]]\nuid = 7\njob = 'pod:a'\nnetwork = 'mobilenet'\ncount = 1"));
  Output(daemon.Ctl("wait"));
  EXPECT_THAT(SumsOf(daemon.CtlJson("report --per job")),
              testing::ElementsAre(testing::Key("7 pod:a")));
  EXPECT_THAT(SumsOf(daemon.CtlJson("report --per job"), "held_us"),
              testing::ElementsAre(testing::Key("7 pod:a")));
}

TEST(StatedScenario, WhatCannotBeServedIsRefusedAtTheStart) {
  const TempDir dir;
  for (const auto& [text, error] :
       {std::pair("busy = 25", ":3:8: busy"),
        {"busy = 1\njob = 'seven'", "not a job's whole name"},
        {"busy = 1\nmemory = '16 GiB'", "out of memory"},
        {"busy = 1\ndevice = 1", "give --devices 2"},
        {"busy = 1\nevery = '1s'\nlength = '1s'", "limit of 65536 uses"},
        {"network = 'mobilenet'\nrate = 1", "a virtual GPU runs no network"}}) {
    const Outcome outcome =
        Shell(fmt::format("acceld --gpu t4 --no-mount --socket {} --scenario {}", dir / "socket",
                          dir.Write("bad.toml", fmt::format("[[tenant]]\nuid = 1\n{}", text))));
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr(error));
  }
}

TEST(GpuFile, Version1IsReadAndAMistakeNamesItsLine) {
  const TestDaemon daemon("--no-mount --speed 0 --gpu " +
                          SourcePath("tests/data/gpus/version-1.gpu"));
  Output(daemon.Ctl("use --busy 50% --memory 1G") + " && " + daemon.Ctl("advance 2s"));
  const Json device = daemon.CtlJson("stats")["device"];
  EXPECT_EQ(device["chip"], "Small One (simulated)");
  EXPECT_EQ(device["memory"][0]["total_bytes"], uint64_t{6} << 30);
  EXPECT_EQ(device["sensors"]["energy_microjoules"], 7'500'000 + 100'000'000);
  const TempDir dir;
  EXPECT_THAT(Shell("acceld --gpu " +
                    dir.Write("x.gpu", "name = x\nmemory = 1G\nidle_power = 9\nfull_power = 8"))
                  .err,
              HasSubstr("x.gpu:4: full_power: '8' is not watts from idle_power"));
  EXPECT_THAT(Shell("acceld --gpu h10").err, HasSubstr("did you mean 'h100'"));
}

TEST(Tour, ShowsTopAJobAndTheInvoice) {
  const TempDir dir;
  const std::string text = Output(fmt::format("ACCEL_BIN={} {} {}", ProgramPath(""),
                                              SourcePath("tools/tour"), dir / "page.html"));
  EXPECT_THAT(text, testing::AllOf(HasSubstr("H100 80GB HBM3 (simulated)"), HasSubstr("notebook"),
                                   HasSubstr("robotics")));
  EXPECT_THAT(Slurp(dir / "page.html"), HasSubstr("simulated"));
}

}  // namespace
}  // namespace accelstat
