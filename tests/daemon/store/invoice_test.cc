// From a scheduler's hooks and the host's files to an invoice, with a real daemon.
#include <csignal>

#include "tests/daemon/faces/http/scrape.h"
#include "tests/daemon/sources/real_device.h"

namespace accelstat {
namespace {

constexpr uint64_t kHourUs = 3'600'000'000;

// Two simulated devices whose time and date stand still until they are advanced.
class Invoice : public testing::Test {
 protected:
  void Do(const std::string& args) const { Output(daemon_.Ctl(args)); }
  void Pass(const std::string& time) const {
    for (const char* device : {"0", "1"}) Do(fmt::format("--device {} advance {}", device, time));
  }
  Outcome Hook(const std::string& name, const std::string& variables) const {
    return Shell(fmt::format("SLURM_CONF=/dev/null ACCEL_SOCKET={} {} {}", daemon_.socket(),
                             variables, SourcePath("tools/packaging/slurm/" + name)));
  }
  void ThreeHoursOfTwoJobs() const {
    Hook("prolog",
         "SLURM_JOB_ID=7 SLURM_ARRAY_JOB_ID=6 SLURM_ARRAY_TASK_ID=1 SLURM_JOB_UID=1001 "
         "SLURM_JOB_ACCOUNT=physics SLURM_JOB_GPUS=0,1");
    Pass("1h");
    Do("label slurm:9 owner=1001 'account=<img src=x onerror=alert(1)>' 'name=</td><script>' "
       "devices=1");
    Pass("1h");
    Hook("epilog", "SLURM_JOB_ID=7");
    Pass("1h");
  }

  TempDir dir_;
  std::string prices_ =
      " --prices " + dir_.Write("p.toml", "currency = 'EUR'\n[[price]]\nheld_hour = 2.40\n");
  HttpDaemon daemon_{"--no-mount --idle --devices 2 --speed 0 --clock 2025-03-01"};
};

TEST_F(Invoice, AllocatedDevicesAreBilledAndASharedHourIsSoldOnce) {
  ThreeHoursOfTwoJobs();
  const Json report = daemon_.CtlJson("report --per job" + prices_);
  EXPECT_EQ(SumsOf(report, "held_us"),
            (Sums{{"1001 slurm:7", 4 * kHourUs}, {"1001 slurm:9", 2 * kHourUs}}));
  EXPECT_EQ(report["rows"][0]["cost"], "8.40");
  EXPECT_EQ(report["rows"][1]["cost"], "3.60");
  for (const char* per : {"account", "device,host", "group,namespace,payer"}) {
    EXPECT_EQ(daemon_.CtlJson(fmt::format("report --per {}{}", per, prices_))["total_cost"],
              "12.00");
  }
  const Json job = daemon_.CtlJson("job slurm:6_1");
  EXPECT_EQ(job["last_unix_s"].get<int64_t>() - job["first_unix_s"].get<int64_t>(), 7200);
  EXPECT_EQ(job["devices"].size(), 2u);
  EXPECT_THAT(Output(daemon_.Ctl("job 6")), HasSubstr("It did no work"));
  EXPECT_EQ(daemon_.CtlJson("jobs --idle")["jobs"][0]["job_id"], "6_1");
  const Json now = daemon_.CtlJson("jobs --idle --now")["jobs"];
  ASSERT_EQ(now.size(), 1u);
  EXPECT_EQ(now[0]["idle_us"], 2 * kHourUs);
  const Samples samples = daemon_.Scrape();
  EXPECT_EQ(
      samples.at(R"(accel_job_held_share_seconds_total{device="1",uid="1001",job_id="slurm:9"})"),
      "5400");
  EXPECT_EQ(samples.at(R"(accel_uid_held_seconds_total{device="1",uid="1001"})"), "14400");
}

TEST_F(Invoice, ATaskIsCorrectedAfterwardsUnderTheNameThatPeopleSee) {
  ThreeHoursOfTwoJobs();
  Do("label slurm:6_1 owner=1002");
  const Json job = daemon_.CtlJson("job slurm:7");
  EXPECT_EQ(job["uid"], 1002);
  EXPECT_EQ(job["account"], "physics");
  EXPECT_THAT(Shell(daemon_.Ctl("label slrum:7 account=a")).err, HasSubstr("no usage yet"));
}

TEST_F(Invoice, TimeHeldIsBookedToItsOwnMinutesAndAnUnknownGpuFreesNoOther) {
  Hook("prolog", "SLURM_JOB_ID=1 SLURM_JOB_UID=1 SLURM_JOB_GPUS=0,5");
  Pass("4m");
  const Json rows = daemon_.CtlJson("report --by minute")["rows"];
  ASSERT_EQ(rows.size(), 4u);
  for (const Json& row : rows) EXPECT_EQ(row["held_us"], 60'000'000);
}

TEST_F(Invoice, FocusHasItsMandatoryColumnsAndAddsUp) {
  ThreeHoursOfTwoJobs();
  dir_.Write("focus.csv", Output(daemon_.Ctl("report --focus" + prices_)));
  EXPECT_EQ(Output(fmt::format(
                "sqlite3 :memory: '.import --csv {} f' 'SELECT sum(BilledCost), sum(EffectiveCost "
                "+ ListCost + ContractedCost), sum(PricingQuantity), PricingUnit, BillingCurrency, "
                "BillingPeriodStart, BillingPeriodEnd, ChargeCategory, ChargeClass, count(DISTINCT "
                "BillingAccountId), min(ChargePeriodStart < ChargePeriodEnd AND "
                "length(BillingAccountName) * "
                "length(ChargeDescription) * length(ProviderName) * length(PublisherName) * "
                "length(InvoiceIssuerName) * length(ServiceCategory) * length(ServiceName) AND "
                "json_valid(Tags)) FROM f'",
                dir_ / "focus.csv")),
            "12.0|36.0|5.0|GPU-Hours|EUR|2025-03-01T00:00:00Z|2025-04-01T00:00:00Z|Usage||2|1\n");
}

TEST_F(Invoice, InChromiumThePageFitsAPhoneLoadsNothingAndNamesStayText) {
  if (Shell("command -v chromium").status != 0) GTEST_SKIP() << "needs Chromium";
  ThreeHoursOfTwoJobs();
  Do("label slurm:9 name=" + std::string(200, 'w') + "'<script>'");
  Do("report --html " + dir_ / "bill.html" + prices_);
  dir_.Write("phone.html", R"html(<iframe src="bill.html" width="360" onload="
    const page = this.contentDocument, fits = page.documentElement.scrollWidth <= 360;
    const outside = page.querySelectorAll('img, script, link, [src], [href]').length;
    document.body.textContent = [fits, outside, page.body.innerText].join()"></iframe>)html");
  const std::string seen =
      Output(fmt::format("HOME={0} chromium --headless --no-sandbox --disable-gpu "
                         "--allow-file-access-from-files --host-resolver-rules='MAP * ~NOTFOUND' "
                         "--user-data-dir={0}/profile --dump-dom file://{0}/phone.html",
                         dir_.path()));
  for (const char* text :
       {"<body>true,0,", "12.00 EUR", "&lt;img src=x onerror=alert(1)&gt;", "simulated devices"})
    EXPECT_THAT(seen, HasSubstr(text));
}

TEST_F(Invoice, WrongLabelsAreRefusedButAHookNeverFails) {
  for (const char* wrong :
       {"77 name=a", "slurm:7 acount=a", "slurm:7 devices=0", "slurm:7 owner=1 devices=5"}) {
    EXPECT_NE(Shell(daemon_.Ctl("label ") + wrong).status, 0) << wrong;
  }
  EXPECT_EQ(Hook("prolog", "SLURM_JOB_ID=1 SLURM_JOB_UID=1 SLURM_JOB_GPUS=9").status, 0);
  daemon_.process().Signal(SIGSTOP);
  EXPECT_EQ(Hook("prolog", "SLURM_JOB_ID=2 SLURM_JOB_UID=1 SLURM_JOB_GPUS=0").status, 0);
  daemon_.process().Signal(SIGCONT);
  WaitUntil("the labels, unasked", [&] {
    return !std::filesystem::exists(daemon_.socket() + ".labels") ||
           std::filesystem::is_empty(daemon_.socket() + ".labels");
  });
  Pass("1h");
  EXPECT_THAT(SumsOf(daemon_.CtlJson("report --per job"), "held_us"),
              testing::ElementsAre(testing::Key("1 slurm:2")));
  SKIP_UNLESS_ROOT();
  EXPECT_THAT(Shell(AsUser(1001) + daemon_.Ctl("label slurm:7 account=other")).err,
              HasSubstr("admin"));
}

TEST(Holds, AnAllocationOutlivesAKillAndEndsWhenItsEpilogRanWithNoDaemon) {
  const SharedGpu gpu;
  const TempDir state;
  const std::string flags = gpu.host.Flags() + "--state " + state.path();
  TestDaemon daemon(flags);
  const int64_t before_us = UnixUs();
  Output(daemon.Ctl("label slurm:3 owner=1003 account=physics devices=0000:03:00.0"));
  const int64_t begun_us = UnixUs();
  daemon.Stop(SIGKILL);
  const int64_t ending_us = UnixUs();
  Output(daemon.Ctl("label --hook slurm:3 devices="));
  const int64_t ended_us = UnixUs();
  daemon.Start(flags);
  Settle(daemon);
  const Json job = daemon.CtlJson("job 3");
  EXPECT_GE(job["held_us"], ending_us - begun_us);
  EXPECT_LE(job["held_us"], ended_us - before_us);
  EXPECT_EQ(job["holding"], false);
  EXPECT_EQ(job["account"], "physics");
}

TEST(Holds, AnIdleHolderHasARowItsMemoryAndItsNamesButAMonitorHasNone) {
  const FakeHost host;
  host.AddDevice("0000:03:00.0", "i915");
  const std::string pod = "0f9d1c3a-1111-4222-8333-444455556666", container(64, 'c');
  host.Put("var/log/pods/vision_train-0_" + pod + "/main/0.log", "");
  host.Put("var/lib/docker/containers/" + container + "/config.v2.json",
           R"({"Name": "/notebook", "Config": {"Labels": {"account": "other"}}})");
  host.AddProcess(100, 0, "/kubepods/pod" + pod + "/" + container);
  host.AddProcess(200, 0, "/docker/" + container);
  host.AddProcess(300, 1003, "/system.slice/monitor.service");
  for (const int pid : {100, 200})
    host.Hold(pid, 3,
              fmt::format("drm-driver:\ttoy\ndrm-client-id:\t{0}\ndrm-engine-gfx:\t0 "
                          "ns\ndrm-resident-vram:\t{0} MiB\n",
                          pid));
  host.Hold(300, 3, ClientText(3, 0));
  const HttpDaemon daemon(host.Flags() + "--host-root " + host.sysfs() + "/..");
  Settle(daemon);
  const Json report = daemon.CtlJson("report --per job");
  EXPECT_EQ(SumsOf(report, "peak_memory_bytes"),
            (Sums{{"0 container:" + container, 200 << 20}, {"0 pod:" + pod, 100 << 20}}));
  EXPECT_EQ(SumsOf(report, "held_us").size(), 2u);
  EXPECT_EQ(report["rows"][0]["name"], "notebook");
  EXPECT_EQ(report["rows"][0]["payer"], "root");
  EXPECT_EQ(report["rows"][0]["group"], "root");
  EXPECT_EQ(report["rows"][1]["name"], "train-0");
  EXPECT_EQ(report["rows"][1]["payer"], "vision");
  const Samples samples = daemon.Scrape();
  EXPECT_EQ(samples.at(R"(accel_uid_memory_bytes{device="0",uid="0"})"), std::to_string(300 << 20));
  EXPECT_EQ(samples.at(R"(accel_user_info{uid="0",user="root"})"), "1");
  EXPECT_EQ(daemon.CtlJson("mem")["processes"][0]["pid"], 200);
  EXPECT_EQ(daemon.CtlJson("top --once --interval 100ms")["processes"][0]["pid"], 200);
}

}  // namespace
}  // namespace accelstat
