#include <csignal>

#include "daemon/bills/zone.h"
#include "tests/daemon/sources/real_device.h"
#include "tests/daemon/store/test_history.h"

namespace accelstat {
namespace {

// Every period's sum and length, beside those found by asking the zone about each moment.
TEST(Bills, DaysAndMonthsAreExactInAnyZone) {
  constexpr int64_t kFirst = 1'704'067'200, kNow = kFirst + 440 * 86'400;  // From 2024-01-01.
  TestHistory history;
  const auto used_at = [](int64_t unix_s) { return static_cast<uint64_t>(unix_s % 997 + 1); };
  for (int64_t at = kFirst; at < kNow; at += 900) history.Add(at + at % 899, {1}, used_at(at));
  // Half an hour of daylight saving; a change at midnight; the two ends of the map.
  for (const char* name : {"Asia/Kathmandu", "Europe/Berlin", "Australia/Lord_Howe",
                           "America/Havana", "Pacific/Kiritimati", "-09:30"}) {
    const Zone zone = Must(ParseZone(name));
    for (const auto by : {accel::v1::HistoryRequest::DAY, accel::v1::HistoryRequest::MONTH}) {
      using Period = std::pair<int64_t, uint64_t>;  // Its seconds, and the time used in it.
      std::map<int64_t, Period> expected, got;
      absl::CivilDay current;
      for (int64_t at = kFirst, start = 0; at < kNow; at += 900) {
        absl::CivilDay day = absl::ToCivilDay(absl::FromUnixSeconds(at), zone.rules);
        if (by == accel::v1::HistoryRequest::MONTH) day = absl::CivilMonth(day);
        if (std::exchange(current, day) != day) start = at;
        expected[start] = {expected[start].first + 900, expected[start].second + used_at(at)};
      }
      std::erase_if(expected, [](const auto& period) {
        return period.first + period.second.first < kNow - 400 * 86'400;
      });
      accel::v1::HistoryRequest request;
      request.set_by(by);
      request.set_since_unix_s(expected.begin()->first);
      request.set_until_unix_s(kNow);
      request.set_tz(name);
      const accel::v1::History answer = Must(history.Ask(request));
      for (const auto& row : answer.rows())
        got[row.start_unix_s()] = {row.seconds(), row.time_us()};
      EXPECT_EQ(got, expected) << name;
    }
  }
}

TEST(Bills, AMonthEndsAtTheZonesMidnight) {
  const TestDaemon daemon("--no-mount --idle --speed 0 --clock 2025-03-31T18:14Z");
  Output(daemon.Ctl("run mobilenet --step && ") + daemon.Ctl("advance 1m && ") +
         daemon.Ctl("run mobilenet --step"));
  const auto periods = [&](const std::string& options) {
    return Output(daemon.Ctl("report --csv " + options + " | tail -n +2 | cut -d, -f1,2"));
  };
  for (const std::string zone : {"asia/kathmandu", "+05:45", "+0545"}) {
    EXPECT_EQ(periods("--by month --tz " + zone),
              "2025-03-01T00:00:00+05:45,2025-04-01T00:00:00+05:45\n"
              "2025-04-01T00:00:00+05:45,2025-05-01T00:00:00+05:45\n");
  }
  EXPECT_EQ(periods("--by month --tz Europe/Berlin"),
            "2025-03-01T00:00:00+01:00,2025-04-01T00:00:00+02:00\n");
  EXPECT_EQ(periods("--since 2025-04 --until 2025-04-02 --tz +05:45"),
            "2025-04-01T00:00:00+05:45,2025-04-02T00:00:00+05:45\n");
  EXPECT_THAT(Shell(daemon.Ctl("report --tz berlin")).err,
              HasSubstr("did you mean 'Europe/Berlin'"));
  for (const char* wrong :
       {"--tz ''", "--tz Asia", "--tz +25:00", "--tz UTC+2", "--tz /etc/passwd", "--per pod"}) {
    EXPECT_EQ(Shell(daemon.Ctl("report ") + wrong).status, 2) << wrong;
  }
}

TEST(Bills, TheLocalZoneIsTheClientsInAnyFormOfTz) {
  const TestDaemon daemon("--no-mount --idle --speed 0 --clock 2025-03-10", "env TZ=Asia/Dubai");
  const auto month_in = [&](const std::string& tz) {
    return Shell("TZ='" + tz + "' " + daemon.Ctl("report --by month --tz local --json"));
  };
  for (const auto& [tz, offset] : {std::pair("Asia/Tokyo", "+09:00"),
                                   {":/usr/share/zoneinfo/Asia/Tokyo", "+09:00"},
                                   {"JST-9", "+09:00"},
                                   {"<+0545>-5:45", "+05:45"},
                                   {"HST10", "-10:00"},
                                   {"", "Z"}}) {
    EXPECT_THAT(month_in(tz).out, HasSubstr(fmt::format("since\":\"2025-03-01T00:00:00{}", offset)))
        << tz;
  }
  EXPECT_THAT(month_in("CET-1CEST,M3.5.0,M10.5.0/3").err, HasSubstr("give a name such as"));
}

TEST(Bills, ClientsOfTheSimulatedDeviceHaveJobsToo) {
  SKIP_UNLESS_ROOT();
  const FakeHost host;
  const TestDaemon daemon("--no-mount --idle --speed max --procfs " + host.procfs());
  const auto run_in = [&](int job) {
    Output(fmt::format("mkdir {0}/$$; echo 0::{1} > {0}/$$/cgroup; exec {2}", host.procfs(),
                       SlurmCgroup(job), daemon.Ctl("run mobilenet")));
    return ParseTpuUsage(Output(daemon.Ctl("get tpu_usage"))).at(0);
  };
  const uint64_t first_us = run_in(1), both_us = run_in(2);
  EXPECT_EQ(JobTimes(daemon), (Sums{{"0 slurm:1", first_us}, {"0 slurm:2", both_us - first_us}}));
}

TEST(Bills, ASitesPatternNamesJobs) {
  const SharedGpu gpu;
  gpu.host.AddProcess(100, 1001, "/sge/job_12");
  const TestDaemon daemon("--job-pattern 'sge=sge/job_([0-9]+)' " + gpu.host.Flags() +
                          "--job-pattern 'app=(infer)[.]service'");
  gpu.Use(300, 100, 3'000'000);
  EXPECT_EQ(JobTimes(daemon), (Sums{{"1001 sge:12", 300}, {"1002 app:infer", 100}}));
  const Outcome wrong = Shell("acceld --job-pattern sge=job");
  EXPECT_EQ(wrong.status, 2);
  EXPECT_THAT(wrong.err, HasSubstr("gives no id"));
}

// The job whose bill `text` gives, or the error.
std::string JobMeantBy(TestHistory& history, const std::string& text,
                       Viewer viewer = {.admin = true}, std::optional<int32_t> uid = {}) {
  accel::v1::HistoryRequest request;
  request.set_job(text);
  if (uid) request.set_uid(*uid);
  Bill bill = history.Begin(request, viewer);
  const absl::StatusOr<accel::v1::History> whole = WholeBill(bill);
  if (!whole.ok()) return ErrorOf(whole);
  return JoinEach(whole->rows(), " ", [](const auto& row) { return row.job(); });
}

TEST(Bills, AJobIsFoundByWhatPeopleCopy) {
  const std::string container = "container:0123456789ab" + std::string(52, 'c');
  const std::string pod = "pod:a7ad5f51-5cf3-4367-8aea-33b020d34ab6";
  TestHistory history;
  for (const std::string& job : std::vector<std::string>{
           container, pod, "slurm:421", "slurm:7", "pbs:7.head01", "pbs:48211.head01", "lsf:551[7]",
           "htcondor:slot1_3@node4", "htcondor:slot1_30@node4", "unit:infer.service", "slurm:151",
           "lxc:151", "(others)"}) {
    history.Add(kMarch2025, {1000, job}, 5);
  }
  for (int i = 0; i < 9; ++i) history.Add(kMarch2025, {1001, fmt::format("lsf:9{}", i)}, 5);
  history.Add(kMarch2025, {1001, "lsf:151"}, 5);
  for (const auto& [text, job] : std::map<std::string, std::string>{
           {container, container},
           {"container:0123456789ab", container},
           {"0123456789ab", container},
           {"a7ad5f51", pod},
           {"pod:a7ad5f51-5cf3-4...", pod},
           {"421", "slurm:421"},
           {"7", "slurm:7"},
           {"pbs:7", "pbs:7.head01"},
           {"48211", "pbs:48211.head01"},
           {"551", "lsf:551[7]"},
           {"slot1_3", "htcondor:slot1_3@node4"},
           {"infer", "unit:infer.service"},
           {"(others)", "(others)"},
           {"151", "'151' matches several jobs; give one of lsf:151, lxc:151, slurm:151"},
           {"lsf:9...",
            "'lsf:9...' matches several jobs; give one of lsf:90, lsf:91, lsf:92, lsf:93, lsf:94 "
            "and more"}}) {
    EXPECT_EQ(JobMeantBy(history, text), job);
  }
  for (const char* text : {"42", "slurm:42", "0123", "lsf:421", "slurm:", "%", "(none)"}) {
    EXPECT_THAT(JobMeantBy(history, text), testing::StartsWith("no job matches")) << text;
  }
  EXPECT_EQ(JobMeantBy(history, "151", {.admin = true}, 1001), "lsf:151");
  EXPECT_THAT(JobMeantBy(history, "421", {.admin = true}, 1001), HasSubstr("no job of uid 1001"));
}

TEST(Bills, LookingForAJobTellsNothingOfOthersPrivateNames) {
  TestHistory with, without;
  for (TestHistory* history : {&with, &without}) {
    history->Add(kMarch2025, {1000, "unit:app-a.service"}, 5);
  }
  with.Add(kMarch2025, {1003, "unit:app-diary.scope", true}, 5);
  with.Add(kMarch2025, {1003, "unit:app-a.service", true}, 5);
  for (const char* text : {"unit:app-diary.scope", "app-diary", "app-...", "...", "app-a"}) {
    EXPECT_EQ(JobMeantBy(with, text, {1002}), JobMeantBy(without, text, {1002})) << text;
    EXPECT_EQ(JobMeantBy(with, text, {1002}, 1003), JobMeantBy(without, text, {1002}, 1003));
  }
  EXPECT_EQ(JobMeantBy(with, "app-diary", {1003}), "unit:app-diary.scope");
  EXPECT_EQ(JobMeantBy(with, "app-diary"), "unit:app-diary.scope");
}

TEST(Bills, AJobIsChosenByItsNameAndALongOneWidensOnlyItsRow) {
  const SharedGpu gpu;
  gpu.host.AddProcess(300, 1003, "/" + std::string(240, 'n') + ".service");
  const TestDaemon daemon(gpu.host.Flags());
  gpu.Use(0, 0, 3'000'000);
  Settle(daemon);
  gpu.Use(300, 0, 3'000'000);
  gpu.host.Hold(300, 3, ClientText(3, 5));
  Settle(daemon);
  EXPECT_EQ(SumsOf(daemon.CtlJson("report --job slurm:7")), (Sums{{"1001 slurm:7", 300}}));
  EXPECT_EQ(SumsOf(daemon.CtlJson("report --job 7")), (Sums{{"1001 slurm:7", 300}}));
  const Outcome none = Shell(daemon.Ctl("report --csv --job 8"));
  EXPECT_EQ(std::pair(none.status, none.out), std::pair(1, std::string()));
  EXPECT_THAT(none.err, HasSubstr("no job matches '8'"));
  EXPECT_THAT(Output(daemon.Ctl("report --job '(idle)'")), HasSubstr("and 0.00000056 kWh idle"));
  EXPECT_EQ(daemon.CtlJson("report --job '(idle)'")["idle_energy_uj"], 2'000'000);
  EXPECT_EQ(daemon.CtlJson("report --job slurm:7")["idle_energy_uj"], nullptr);
  EXPECT_LT(Output(daemon.Ctl("report --per job | grep slurm")).size(), 80u);
}

TEST(Backup, ReadsLikeTheDaemonAndRestoresItWithoutChargingTwice) {
  const SharedGpu gpu;
  const TempDir dir;
  TestDaemon daemon(gpu.host.Flags() + "--state " + dir / "state");
  gpu.Use(300, 100, 5'000'000);
  Settle(daemon);
  // Without the time held, which goes on growing.
  const std::string columns = " | cut -d, -f1-9,12,16-";
  const std::string report = "report --per job --idle --csv --since 2020-01 --until 2120-01";
  const std::string live = Output(daemon.Ctl(report) + columns);
  Output(daemon.Ctl("backup " + dir / "copy.db"));
  EXPECT_EQ(Output("stat -c %a " + dir / "copy.db"), "600\n");
  EXPECT_EQ(Output("accelctl " + report + " --state " + dir / "copy.db" + columns), live);
  EXPECT_THAT(Shell("accelctl report --state " + dir / "state").err,
              HasSubstr("a daemon is using it"));
  for (const char* name :
       {"state/state.db", "state/state.db-wal", "state/lock", "state", "no/such"}) {
    EXPECT_EQ(Shell(daemon.Ctl("backup " + dir / name)).status, 1) << name;
  }
  daemon.Stop(SIGKILL);
  const std::string list_files = "cd " + dir / "state" + "; cksum *", files = Output(list_files);
  EXPECT_EQ(Output("accelctl " + report + " --state " + dir / "state" + columns), live);
  EXPECT_EQ(Output(list_files), files);

  std::filesystem::create_directory(dir / "restored");
  std::filesystem::copy(dir / "copy.db", dir / "restored/state.db");
  gpu.Use(350, 100, 5'000'000);
  daemon.Start(gpu.host.Flags() + "--state " + dir / "restored");
  EXPECT_EQ(JobTimes(daemon), (Sums{{"1001 slurm:7", 350}, {"1002 unit:infer.service", 100}}));
  SKIP_UNLESS_ROOT();
  EXPECT_THAT(Shell(AsUser(1001) + daemon.Ctl("backup - > /dev/null")).err, HasSubstr("back up"));
}

}  // namespace
}  // namespace accelstat
