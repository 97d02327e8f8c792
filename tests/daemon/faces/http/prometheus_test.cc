#include <absl/strings/str_replace.h>

#include <cmath>
#include <csignal>

#include "accelstat/context.h"
#include "tests/daemon/faces/http/scrape.h"
#include "tests/daemon/sources/real_device.h"

namespace accelstat {
namespace {

std::string RulesPath(const std::string& name) {
  return SourcePath("tools/packaging/prometheus/" + name);
}

// A real server, with our rules, that scrapes five times a second.
class PrometheusServer {
 public:
  explicit PrometheusServer(const std::vector<std::string>& targets)
      : process_(fmt::format("exec prometheus --config.file={} --storage.tsdb.path={} "
                             "--web.listen-address=127.0.0.1:0",
                             WriteConfig(targets), dir_ / "data")) {
    std::string log;
    WaitUntil("Prometheus is ready", [&] {
      log = process_.err();
      return log.find("Server is ready") != log.npos && log.find("Listening on") != log.npos;
    });
    port_ = std::stoi(log.substr(log.find("127.0.0.1:", log.find("Listening on")) + 10));
  }

  Json Query(const std::string& promql) const {
    return Json::parse(Output(
        fmt::format("curl -fsS --noproxy '*' --data-urlencode {} http://127.0.0.1:{}/api/v1/query",
                    ShellQuote("query=" + promql), port_)))["data"]["result"];
  }

 private:
  std::string WriteConfig(const std::vector<std::string>& targets) const {
    return dir_.Write(
        "prometheus.yml",
        fmt::format("rule_files: ['{}', '{}']\nscrape_configs:\n- job_name: accel\n"
                    "  scrape_interval: 200ms\n  static_configs:\n  - targets: {}\n",
                    RulesPath("alerts.yml"), RulesPath("recording.yml"), Json(targets).dump()));
  }

  TempDir dir_;
  Process process_;
  int port_ = 0;
};

TEST(Prometheus, RateSeesAOneOffUser) {
  const HttpDaemon daemon("--no-mount --idle");
  const PrometheusServer server({daemon.address()});
  WaitUntil("it is scraped", [&] { return !server.Query("accel_device_info").empty(); });
  Output(daemon.Ctl("run mobilenet"));
  const auto used_us = ParseTpuUsage(Output(daemon.Ctl("get tpu_usage"))).begin()->second;
  const std::string series = R"(accel_uid_time_seconds_total{uid!="overflow"}[5m])";
  WaitUntil("its whole time is growth", [&] {
    return !server
                .Query(fmt::format("max_over_time({0}) - min_over_time({0}) == {1}e-6", series,
                                   used_us))
                .empty();
  });
  EXPECT_EQ(server.Query("rate(" + series + ") > 0").size(), 1u);
}

TEST(Prometheus, ASumPerUidOverTwoDaemonsEqualsTheirFiles) {
  SKIP_WITHOUT_FUSE();
  const HttpDaemon first("--speed 0"), second("--speed 0 --chip rio");
  Output(first.Ctl("advance 2s") + " && " + second.Ctl("advance 3s"));
  std::map<int32_t, uint64_t> expected;
  for (const HttpDaemon* daemon : {&first, &second}) {
    for (const auto& [uid, us] : ParseTpuUsage(Output("cat " + daemon->Usage("tpu_usage")))) {
      expected[uid] += us;
    }
  }
  ASSERT_GE(expected.size(), 2u);

  const PrometheusServer server({first.address(), second.address()});
  WaitUntil("both are scraped", [&] { return server.Query("accel_device_info").size() == 2; });
  std::map<int32_t, uint64_t> sums;
  for (const Json& row : server.Query("sum by (uid) (accel_uid_time_seconds_total) > 0")) {
    sums[std::stoi(row["metric"]["uid"].get<std::string>())] =
        static_cast<uint64_t>(std::llround(std::stod(row["value"][1].get<std::string>()) * 1e6));
  }
  EXPECT_EQ(sums, expected);
}

TEST(Prometheus, EachQueryOfTheDashboardFindsSomething) {
  const SharedGpu gpu;
  const HttpDaemon real(gpu.host.Flags()), simulated("--no-mount");
  const PrometheusServer server({real.address(), simulated.address()});
  const Json dashboard = Json::parse(Slurp(RulesPath("grafana-dashboard.json")));
  uint64_t step = 0;
  for (const Json& panel : dashboard["panels"]) {
    for (const Json& target : panel.at("targets")) {
      const std::string query = absl::StrReplaceAll(
          target["expr"].get<std::string>(),
          {{"$instance", ".+"}, {"$__rate_interval", "1m"}, {"$__range", "6h"}});
      WaitUntil(query, [&] {
        ++step;
        gpu.Use(step * 3000, step * 1000, (step + 1) * 1'000'000);
        return !server.Query(query).empty();
      });
    }
  }
  EXPECT_GE(step, 12u);
}

TEST(Prometheus, PromtoolHasNoComplaint) {
  for (const std::string args : {"--devices 2", "--chip rio", "--metrics-version 1", "--idle"}) {
    const HttpDaemon daemon("--no-mount --speed 0 " + args);
    Output(daemon.Ctl("advance 1s"));
    const TempDir dir;
    const Outcome outcome =
        Shell("promtool check metrics < " + dir.Write("page", daemon.Curl("/metrics", "-f")));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out + outcome.err, "") << args;
  }
}

TEST(Prometheus, TheRulesPassTheirTestsAndNameOnlyRealMetrics) {
  const SharedGpu gpu;
  const std::string page =
      HttpDaemon(gpu.host.Flags() + "--source simulated --idle").Curl("/metrics");
  for (const std::string rules : {"alerts", "recording"}) {
    const Outcome outcome = Shell("promtool test rules " + RulesPath(rules + "_test.yml"));
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    const std::string names =
        Output(R"(grep -oP '(?<![:\w])accel_\w+' )" + RulesPath(rules + ".yml"));
    for (const std::string_view name : Split(Trim(names), '\n')) {
      EXPECT_NE(page.find(fmt::format("# TYPE {} ", name)), page.npos) << name;
    }
  }
}

TEST(Metrics, AClearChangesNothing) {
  const HttpDaemon daemon("--no-mount --speed 0");
  Output(daemon.Ctl("advance 2s"));
  const auto totals = [&] {
    Samples samples = daemon.Scrape();
    samples.erase(R"(accel_sample_age_seconds{device="0"})");
    return samples;
  };
  const Samples before = totals();
  EXPECT_NE(before.at(R"(accel_inference_total{device="0",cluster="0"})"), "0");
  for (const char* name : {"tpu_usage", "inference_count", "outstanding_commands_max"}) {
    Must(daemon.Connect().Clear(name));
  }
  Must(daemon.Connect().Get("tpu_utilization"));
  EXPECT_EQ(daemon.Number("inference_count"), 0u);
  EXPECT_EQ(totals(), before);
}

TEST(Metrics, TheFlagCapsUidsAndTheSumIsThatOfTheFile) {
  const HttpDaemon daemon("--no-mount --speed 0 --max-uid-series 50 --scenario " +
                          SourcePath("firmware-sim/scenarios/many-uids.toml"));
  Output(daemon.Ctl("advance 1s"));
  const auto times = UidSeriesTimes(daemon.Scrape());
  uint64_t shown = 0, in_file = 0;
  for (const auto& [uid, us] : times) shown += us;
  for (const auto& [uid, us] : ParseTpuUsage(Output(daemon.Ctl("get tpu_usage")))) in_file += us;
  EXPECT_EQ(times.size(), 51u);
  EXPECT_EQ(shown, in_file);
}

TEST(Metrics, TroubleShowsAndClearsAndTheCrashCountStays) {
  TestFirmware firmware("");
  const HttpDaemon daemon("--no-mount --watchdog 100s --device " + firmware.path());
  const auto expect = [&](const std::string& status, const std::string& code) {
    Samples samples;
    WaitUntil(status, [&] {
      samples = daemon.Scrape();
      return samples[R"(accel_firmware_status{device="0",status=")" + status + "\"}"] == "1" &&
             samples[R"(accel_sample_stale{device="0"})"] == (code == "200" ? "0" : "1") &&
             daemon.Curl("/healthz", "-w '%{http_code}'") == "accel0: " + status + "\n" + code;
    });
    return samples;
  };
  expect("ok", "200");
  firmware.process().Signal(SIGSTOP);
  EXPECT_GE(std::stod(expect("unresponsive", "503")[R"(accel_sample_age_seconds{device="0"})"]),
            0.07);
  firmware.process().Signal(SIGKILL);
  firmware.process().Wait();
  expect("crashed", "503");
  firmware.Start("");
  Samples after = expect("ok", "200");
  EXPECT_EQ(after[R"(accel_firmware_status{device="0",status="crashed"})"], "0");
  EXPECT_EQ(after[R"(accel_firmware_crashes_total{device="0"})"], "1");
  EXPECT_EQ(after[R"(accel_gaps_total{device="0"})"], "1");
}

TEST(Metrics, AContextMovesMemoryButAddsNoSeries) {
  const HttpDaemon daemon("--no-mount --idle --speed 0");
  const Samples before = daemon.Scrape();
  Client client = daemon.Connect();
  DeviceContext context = Must(DeviceContext::Open(client));
  Must(context.Allocate(accel::v1::L1_SMALL, 64 * 2048));  // One page in each bank.
  Samples after = daemon.Scrape();
  EXPECT_EQ(after.size(), before.size());
  for (const auto& [series, value] : after) {
    EXPECT_TRUE(before.contains(series)) << series;
    EXPECT_THAT(series, Not(testing::ContainsRegex("(pid|context|process|name)=")));
  }
  const std::string labels = R"(_bytes{device="0",pool="l1_small"})";
  EXPECT_EQ(after["accel_memory_allocated" + labels], "131072");
  EXPECT_EQ(after["accel_memory_peak_allocated" + labels], "131072");
  EXPECT_EQ(after["accel_memory_largest_free" + labels], "1966080");
}

}  // namespace
}  // namespace accelstat
