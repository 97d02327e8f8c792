// The daemon on a synthetic sysfs and procfs.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "proto/base/file.h"
#include "tests/daemon/faces/http/scrape.h"
#include "tests/daemon/sources/real_device.h"
#include "tests/daemon/store/uid_times.h"

namespace accelstat {
namespace {

using testing::AllOf;
using testing::ContainsRegex;

void WaitForDevices(const TestDaemon& daemon, int count) {
  WaitUntil("it is found",
            [&] { return Must(daemon.Connect().Devices()).devices_size() == count; });
}

TEST(RealDevice, EveryFaceShowsTheSameTimeAndTheEnergyAddsUp) {
  const SharedGpu gpu;
  const TempDir dir;
  const HttpDaemon daemon(gpu.host.Flags() + "--tree " + dir / "tree");
  gpu.Use(3'000'000, 1'000'000, 1'000'000);
  const Sums expected = {{"1001 slurm:7", 3'000'000}, {"1002 unit:infer.service", 1'000'000}};
  EXPECT_EQ(JobTimes(daemon), expected);
  gpu.Use(3'000'000, 1'000'000, 9'000'000);
  Settle(daemon);
  uint64_t parts_uj = 0;
  const Sums energy = SumsOf(daemon.CtlJson("report --per job --idle"), "energy_uj");
  for (const auto& [account, part_uj] : energy) parts_uj += part_uj;
  EXPECT_EQ(parts_uj, 8'000'000u);
  EXPECT_NEAR(static_cast<double>(energy.at("1001 slurm:7")),
              3.0 * static_cast<double>(energy.at("1002 unit:infer.service")), 4);

  EXPECT_THAT(Output(daemon.Ctl("report --per job --csv")),
              AllOf(testing::StartsWith("start,end,uid,user,time_us,job,energy_uj,"),
                    ContainsRegex(",1001,[^,]*,3000000,\"slurm:7\",[0-9]+,measured,estimated,")));
  EXPECT_EQ(SumsOf(daemon.CtlJson("report --job slurm:7")), (Sums{{"1001 slurm:7", 3'000'000}}));
  EXPECT_THAT(Output(daemon.Ctl("stats")),
              AllOf(ContainsRegex("gfx +1 +4000000"), Not(HasSubstr("MHz"))));
  EXPECT_THAT(Output(daemon.Ctl("status")),
              HasSubstr("0000:03:00.0 (drm): time measured, energy measured"));
  WaitUntil("the tree has it", [&] {
    return Slurp(dir / "tree/usage/tpu_usage").ends_with("1001: 3000000\n1002: 1000000\n");
  });
  daemon.Scrape();  // A new series starts at 0.
  Samples samples = daemon.Scrape();
  EXPECT_EQ(Microseconds(
                samples[R"(accel_job_time_seconds_total{device="0",uid="1001",job_id="slurm:7"})"]),
            3'000'000u);
  EXPECT_EQ(Microseconds(samples[R"(accel_energy_joules_total{device="0"})"]), 8'000'000u);
  for (const auto& [series, value] : samples)
    EXPECT_THAT(series, Not(ContainsRegex("inference|power_watts")));
  EXPECT_EQ(Output("promtool check metrics 2>&1 < " + dir.Write("page", daemon.Curl("/metrics"))),
            "");
}

TEST(RealDevice, TopShowsProcessesToThoseWhoMaySeeThem) {
  const SharedGpu gpu;
  const TestDaemon daemon(gpu.host.Flags());
  gpu.Use(30, 10, 0);
  Settle(daemon);
  const Json all = daemon.CtlJson("top --interval 10ms --sort time")["processes"];
  ASSERT_EQ(all.size(), 2u);
  EXPECT_EQ(Json::array({all[0]["pid"], all[0]["command"], all[0]["job"], all[0]["time_us"],
                         all[0]["memory_bytes"]}),
            Json::array({100, "python", "slurm:7", 30, 1 << 20}));
  EXPECT_THAT(Output(daemon.Ctl("top --interval 10ms")),
              AllOf(ContainsRegex("100 .*1.0 MiB +python +slurm:7"), Not(HasSubstr("\x1b")),
                    Not(HasSubstr("MHz"))));
  SKIP_UNLESS_ROOT();
  const Json own = Json::parse(Output(AsUser(1002) + daemon.Ctl("top --interval 10ms --json")));
  ASSERT_EQ(own["processes"].size(), 1u);
  EXPECT_EQ(own["processes"][0]["pid"], 200);
  EXPECT_EQ(own["users"].size(), 2u);
}

TEST(RealDevice, StatSeesAClientThatLivesBetweenTwoPolls) {
  SKIP_UNLESS_ROOT();
  const FakeHost host;
  const std::string folder = host.AddDevice("gpu", "v3d");
  host.Put(folder + "/fdinfo", ClientText(1, 1234));
  // It holds a stand-in until the daemon has read it twice, which it learns from a pipe.
  host.Put(folder + "/client.py", R"(
import os, subprocess
os.mkdir("text")
os.mkfifo("text/7")
os.mknod("node", 0o20666, os.makedev(226, 128))
os.dup2(os.open("node", os.O_PATH), 7)
subprocess.run(["mount", "--bind", "text", f"/proc/{os.getpid()}/fdinfo"], check=True)
text = open("fdinfo").read()
with open("text/7", "w") as first_reading:
    first_reading.write(text)
    os.mkfifo("next")
    os.rename("next", "text/7")
with open("text/7", "w"):
    os.rename("fdinfo", "text/7")
)");
  const Json summary = Json::parse(
      Output(fmt::format("cd {}; accelctl exec --source drm --sysfs {} --poll 1h --no-mount -- "
                         "accelctl stat --json -o - -- python3 client.py",
                         folder, host.sysfs())));
  EXPECT_EQ(summary["devices"][0]["own_of"], "command");
  EXPECT_EQ(summary["devices"][0]["own_us"], 1234);
}

TEST(RealDevice, JobSeriesAreCappedWithAnExactOverflow) {
  const FakeHost host;
  host.AddDevice("gpu", "v3d");
  const HttpDaemon daemon(host.Flags() + "--max-job-series 3");
  for (int job = 1; job <= 10; ++job) {
    host.AddProcess(100 + job, 1001, SlurmCgroup(job));
    host.Hold(100 + job, 3, ClientText(static_cast<uint64_t>(job), 100));
  }
  Settle(daemon);
  daemon.Scrape();
  std::multiset<uint64_t> times;
  for (const auto& [series, value] : daemon.Scrape()) {
    if (series.starts_with("accel_job_time")) times.insert(Microseconds(value));
    EXPECT_THAT(series, Not(HasSubstr("joules")));
  }
  EXPECT_THAT(times, testing::ElementsAre(0, 100, 100, 100, 700));
}

TEST(RealDevice, UnknownTimeIsAbsentEverywhere) {
  const FakeHost host;
  host.Put(host.AddDevice("fb000000.gpu", "panfrost") + "/profiling", "0\n");
  const HttpDaemon daemon(host.Flags());
  EXPECT_THAT(Output(daemon.Ctl("status")), HasSubstr("no time: profiling is off"));
  EXPECT_THAT(daemon.Curl("/metrics"), Not(ContainsRegex("_time_seconds_total\\{")));
  EXPECT_EQ(daemon.CtlJson("top --interval 50ms")["devices"][0]["busy"], nullptr);
  EXPECT_EQ(Json::parse(Shell(daemon.Ctl("stat --json -- true")).err)["devices"][0]["busy_us"],
            nullptr);
  EXPECT_THAT(Shell(daemon.Ctl("report")).err, HasSubstr("accel0 gives no time"));
}

TEST(RealDevice, WithNoneItSaysWhereItLookedAndTakesOneThatComes) {
  SKIP_WITHOUT_FUSE();
  const FakeHost host;
  const HttpDaemon daemon(
      fmt::format("--poll 10ms --source drm --source edgetpu --sysfs {} --procfs {}", host.sysfs(),
                  host.procfs()));
  const Outcome status = Shell(daemon.Ctl("status"));
  EXPECT_EQ(status.status, 1);
  EXPECT_THAT(status.out,
              AllOf(HasSubstr(host.sysfs() + "/class/accel"), HasSubstr("class/edgetpu")));
  EXPECT_EQ(daemon.Code("/healthz"), "503");
  for (const char* command : {"stats", "top --once", "stat -- true", "get tpu_usage"}) {
    EXPECT_THAT(Shell(daemon.Ctl(command)).err, HasSubstr("no device has been found; drm: "))
        << command;
  }
  host.AddProcess(100, 1001);
  host.Hold(100, 3, ClientText(1, 70), "accel0");
  host.AddDevice("0000:c5:00.1", "amdxdna", "accel0");
  WaitForDevices(daemon, 1);
  EXPECT_EQ(JobTimes(daemon), (Sums{{"1001", 70}}));
  EXPECT_THAT(Slurp(daemon.File("about")), HasSubstr("id 0000:c5:00.1\n"));
  EXPECT_EQ(daemon.Code("/healthz"), "200");
}

TEST(RealDevice, KeepsItsTotalsWhenAnotherTakesItsNumberAfterAReboot) {
  SharedGpu gpu;
  const TempDir state;
  const std::string flags = gpu.host.Flags() + "--state " + state.path();
  TestDaemon daemon(flags);
  gpu.Use(500, 0, 0);
  Settle(daemon);
  daemon.Stop(SIGKILL);
  gpu.host.Reboot();
  gpu.host.RemoveNode("renderD128");
  gpu.host.AddDevice("0000:01:00.0", "amdgpu");
  daemon.Start(flags);
  const Json devices = daemon.CtlJson("status")["devices"];
  ASSERT_EQ(devices.size(), 2u);
  EXPECT_EQ(devices[0]["id"], "0000:03:00.0");
  EXPECT_EQ(devices[0]["health"]["status"], "absent");
  gpu.host.AddDevice("0000:03:00.0", "i915", "renderD129");
  gpu.host.AddProcess(100, 1001, SlurmCgroup(7));
  gpu.host.Hold(100, 3, ClientText(1, 20), "renderD129");
  EXPECT_EQ(JobTimes(daemon, 0), (Sums{{"1001 slurm:7", 520}}));
  EXPECT_EQ(JobTimes(daemon, 1), Sums());
}

TEST(RealDevice, LosesNoUsageWhenItsAddressChangesInAReboot) {
  SharedGpu gpu;
  const TempDir state;
  const std::string flags = gpu.host.Flags() + "--state " + state.path();
  TestDaemon daemon(flags);
  daemon.Stop(SIGTERM);
  gpu.host.Reboot();
  gpu.host.RemoveNode("renderD128");
  gpu.host.AddDevice("0000:04:00.0", "i915");
  gpu.host.AddProcess(100, 1001, SlurmCgroup(7));
  gpu.host.Hold(100, 3, ClientText(1, 20));
  daemon.Start(flags);
  EXPECT_EQ(JobTimes(daemon, 1), (Sums{{"1001 slurm:7", 20}}));
}

TEST(RealDevice, AHungReadLeavesItStaleAndTheOthersWell) {
  const SharedGpu gpu;
  gpu.host.AddDevice("0000:04:00.0", "msm", "renderD129");
  TestDaemon daemon(gpu.host.Flags() + "--watchdog 500ms");
  // Opening a pipe waits for a writer.
  const std::string sensor = gpu.folder + "/hwmon/hwmon0/temp1_input", pipe = gpu.folder + "/pipe";
  const auto hang = [&] {
    mkfifo(pipe.c_str(), 0644);
    std::filesystem::create_hard_link(pipe, pipe + "2");
    std::filesystem::rename(pipe + "2", sensor);
    daemon.WaitForText("firmware/status", "unresponsive");
  };
  hang();
  gpu.Use(40, 0, 0);
  gpu.host.Hold(100, 4, ClientText(1, 9), "renderD129");
  EXPECT_EQ(JobTimes(daemon, 1), (Sums{{"1001 slurm:7", 9}}));
  EXPECT_EQ(daemon.CtlJson("stats --device 0")["device"]["health"]["stale"], true);
  EXPECT_EQ(daemon.CtlJson("stats --device 1")["device"]["health"]["stale"], false);
  EXPECT_EQ(Shell(daemon.Ctl("status")).status, 1);

  gpu.host.Put(sensor, "50000\n");
  Must(WriteFile(pipe, "50000\n"));
  daemon.WaitForText("firmware/status", "ok");
  EXPECT_EQ(JobTimes(daemon, 0), (Sums{{"1001 slurm:7", 40}}));
  hang();
  EXPECT_EQ(daemon.Stop(SIGTERM), 0);
}

TEST(RealDevice, IsRecordedAndReplayed) {
  const SharedGpu gpu;
  const TestDaemon daemon(gpu.host.Flags());
  gpu.Use(100, 0, 2'000'000);
  Settle(daemon);
  const TempDir dir;
  Process record("exec " + daemon.Ctl("record " + dir / "gpu.rec"));
  WaitUntil("it records", [&] { return std::filesystem::exists(dir / "gpu.rec"); });
  gpu.Use(700, 300, 5'000'000);
  Settle(daemon);
  record.Signal(SIGINT);
  ASSERT_EQ(record.Wait(), 0);

  const TestDaemon replay("--no-mount --replay " + dir / "gpu.rec");
  const Json live = daemon.CtlJson("stats"), again = replay.CtlJson("stats");
  const Json offline = Json::parse(Output("accelctl replay --json " + dir / "gpu.rec"));
  for (const char* part : {"uids", "jobs", "engines", "energy", "metrics"}) {
    EXPECT_EQ(again[part], live[part]) << part;
    EXPECT_EQ(offline[part], live[part]) << part;
  }
  for (const char* part : {"id", "chip", "bases", "sensors", "memory"}) {
    EXPECT_EQ(again["device"][part], live["device"][part]) << part;
  }
  EXPECT_EQ(SumsOf(replay.CtlJson("report --per job")),
            (Sums{{"1001 slurm:7", 700}, {"1002 unit:infer.service", 300}}));
  EXPECT_THAT(Output("accelctl decode " + dir / "gpu.rec"), HasSubstr("slurm:7"));
  EXPECT_THAT(Slurp(dir / "gpu.rec"), Not(HasSubstr("python"))) << "commands are private";
}

TEST(RealDevice, RefusesWhatOnlyTheSimulatedOneCanDo) {
  const SharedGpu gpu;
  const TestDaemon daemon(gpu.host.Flags());
  for (const char* command : {"run mobilenet", "advance 1s", "inject crash", "mem dram"}) {
    EXPECT_THAT(Shell(daemon.Ctl(command)).err, HasSubstr("it is a real device")) << command;
  }
  for (const auto& [flags, why] :
       {std::pair("--source drm --idle", "--idle is for the simulated device"),
        {"--source dmr", "did you mean 'drm'"},
        {"--source drm --sysfs /no/such", "No such file"}}) {
    const Outcome outcome = Shell(fmt::format("acceld --no-mount {}", flags));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(why));
  }
}

TEST(RealDevice, AnEdgeTpuInOurOwnTreeIsFollowedThroughAClear) {
  SKIP_WITHOUT_FUSE();
  const TestDaemon phone("--chip rio --speed 0");
  Output(phone.Ctl("advance 1s"));
  const Json before = phone.CtlJson("stats");
  const TestDaemon daemon("--no-mount --poll 10ms --source edgetpu --sysfs " + phone.mount() +
                          "/sys");
  for (const char* command :
       {"advance 1s", "clear tpu_usage", "clear inference_count", "advance 500ms"}) {
    Output(phone.Ctl(command));
    Settle(daemon);
  }
  const Json after = phone.CtlJson("stats"), seen = daemon.CtlJson("stats");
  auto expected = TimesOfTotals(after);
  for (const auto& [uid, time_us] : TimesOfTotals(before)) expected[uid] -= time_us;
  EXPECT_EQ(TimesOfTotals(seen), expected);
  EXPECT_EQ(seen["metrics"]["inference_count"],
            after["metrics"]["inference_count"].get<int>() -
                before["metrics"]["inference_count"].get<int>());
  EXPECT_FALSE(seen["metrics"].contains("tpu_utilization"));
  EXPECT_GT(phone.Number("tpu_utilization"), 0u) << "it has been reset";
}

TEST(RealDevice, RealProcessesAreChargedExactlyThroughForksExitsAndKills) {
  SKIP_UNLESS_ROOT();
  Process script(fmt::format("unshare --mount python3 {} {}",
                             SourcePath("tests/daemon/sources/stand_in_clients.py"),
                             kSanitized ? 10 : 50));
  EXPECT_EQ(script.Wait(std::chrono::minutes(5)), 0) << script.err();
}

}  // namespace
}  // namespace accelstat
