// What programs find below sys/, the sensors, and poll().
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>

#include <regex>

#include "accelstat/context.h"
#include "proto/base/text.h"
#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

double Sensor(const TestDaemon& daemon, const std::string& name, int device = 0) {
  return std::stod(
      Slurp(fmt::format("{}/sys/class/hwmon/hwmon{}/{}1_input", daemon.mount(), device, name)));
}

TEST(Sysfs, HasThePhonesFormats) {
  SKIP_WITHOUT_FUSE();
  const TestDaemon daemon("--idle --speed 0");
  const std::string phone = daemon.mount() + "/sys/class/edgetpu/edgetpu-soc/device/";
  Client client = daemon.Connect();
  DeviceContext context = Must(DeviceContext::Open(client));
  EXPECT_EQ(Slurp(phone + "clients"),
            fmt::format("pid {0} tgid {0} group 1 wakelock 0\n", getpid()));
  const accel::v1::Network network = Must(context.LoadNetwork(OneLayer()));
  Must(context.Submit(network.id()));
  EXPECT_THAT(Slurp(phone + "clients"), testing::EndsWith(" wakelock 1\n"));
  EXPECT_EQ(
      Slurp(phone + "groups"),
      fmt::format("group 1 context mbox 1 vcid 1 \nclient edgetpu-soc {0}:{0}\nmappings 2 {1}B\n",
                  getpid(), network.weights().total_bytes() + network.activations().total_bytes()));
  EXPECT_THAT(Slurp(phone + "firmware_version"),
              testing::MatchesRegex("[0-9]+\\.[0-9]+ vii=0 kci=1 cl=0\n"));
  EXPECT_EQ(Slurp(phone + "firmware_type"), "custom\n");
  EXPECT_THAT(Slurp(daemon.File("clients")), testing::StartsWith("context 1 uid "));
  if (geteuid() != 0) return;
  EXPECT_EQ(Output(AsUser(5001) + "cat " + phone + "clients " + phone + "groups"), "");
}

TEST(Sysfs, AReplayHasNoSensors) {
  const TestDaemon daemon("--replay " + SourcePath("tests/data/usage/janeiro-v2.bin") + " --tree");
  EXPECT_EQ(Output("ls " + daemon.mount() + "/sys/class"), "edgetpu\n");
  EXPECT_FALSE(Must(daemon.Connect().Snapshot()).device().has_sensors());
}

TEST(Sensors, AJobCostsWhatSimEstimates) {
  const TempDir dir;
  const std::string chip = dir.Write("c", "name = half\nenergy_percent = 50\nawake_mw = 0\n");
  const TestDaemon daemon("--idle --speed 0 --chip " + chip + " --tree");
  Output(daemon.Ctl("run mobilenet --step"));
  const double pj = Json::parse(Output("accelctl sim mobilenet --json"))["energy_pj"];
  EXPECT_NEAR(Sensor(daemon, "energy"), pj / 2 / 1e6, 1);
  EXPECT_EQ(daemon.CtlJson("stats")["device"]["sensors"]["energy_microjoules"],
            Sensor(daemon, "energy"));

  const double before = Sensor(daemon, "energy");
  Output(daemon.Ctl("inject crash"));
  daemon.WaitForText("firmware/status", "suspended");
  Output(daemon.Ctl("run mobilenet --step"));
  EXPECT_EQ(Sensor(daemon, "energy"), 2 * before) << "it goes on across boots";
}

TEST(Sensors, FollowTheChipsConstants) {
  const TempDir dir;
  const std::string chip =
      dir.Write("c",
                "name = hot\nenergy_percent = 0\nawake_mw = 2000\nambient_celsius = "
                "30\ncelsius_per_watt = 10\nwarming_time = 2s\n");
  const std::string scenario = dir.Write(
      "s.toml", "duration = \"2s\"\n[[tenant]]\nuid = 1\nnetwork = \"mobilenet\"\nrate = 20\n");
  const TestDaemon daemon(
      fmt::format("--speed 0 --chip {} --scenario {} --listen 127.0.0.1:0 --tree", chip, scenario));
  // It is awake throughout, at 2 W, for one time constant.
  Output(daemon.Ctl("advance 2s"));
  EXPECT_NEAR(Sensor(daemon, "energy"), 4e6, 1);
  EXPECT_NEAR(Sensor(daemon, "power"), 2e6, 1);
  EXPECT_NEAR(Sensor(daemon, "temp"), 30'000 + 20'000 * (1 - std::exp(-1)), 1);
  EXPECT_THAT(Output(daemon.Ctl("top --once --interval 10ms")), HasSubstr("42.6 C  2.00 W  4.0 J"));
  const std::string ready = daemon.process().out();
  const std::string url =
      ready.substr(ready.find("http://"), ready.find("/metrics") + 8 - ready.find("http://"));
  EXPECT_THAT(Output("curl -sS --noproxy '*' " + url),
              testing::AllOf(HasSubstr("\naccel_temperature_celsius{device=\"0\"} 42.642\n"),
                             HasSubstr("\naccel_power_watts{device=\"0\"} 2\n"),
                             HasSubstr("\naccel_energy_joules_total{device=\"0\"} 4\n")));
  Output(daemon.Ctl("advance 1h"));
  EXPECT_EQ(Sensor(daemon, "power"), 0);
  EXPECT_EQ(Sensor(daemon, "temp"), 30'000);
}

TEST(Sensors, LmSensorsShowsTwoDevicesApart) {
  SKIP_UNLESS_ROOT();
  SKIP_WITHOUT_FUSE();
  for (const std::string files : {"", "--no-mount"}) {
    const Json chips =
        Json::parse(Output("accelctl exec --idle --speed 0 --devices 2 " + files +
                           " -- sh -c 'accelctl run mobilenet --step --device 1 >&2; sensors -j'"));
    EXPECT_EQ(chips["accelstat-isa-0000"]["energy1"]["energy1_input"], 0);
    EXPECT_GT(chips["accelstat-isa-0001"]["energy1"]["energy1_input"], 0);
    EXPECT_EQ(chips["accelstat-isa-0000"]["temp1"]["temp1_input"], 25);
  }
}

TEST(Sensors, NodeExporterShowsTwoDevicesApart) {
  SKIP_WITHOUT_FUSE();
  for (const std::string files : {"", "--tree"}) {
    const TestDaemon daemon("--idle --speed 0 --devices 2 " + files);
    const Process exporter(fmt::format(
        "exec prometheus-node-exporter --path.sysfs {}/sys --web.listen-address=127.0.0.1:0 "
        "--collector.disable-defaults --collector.hwmon",
        daemon.mount()));
    std::smatch address;
    std::string log;
    WaitUntil("node-exporter listens", [&] {
      log = exporter.err();
      return std::regex_search(log, address, std::regex(R"(127\.0\.0\.1:[1-9]\d+\s)"));
    });
    const auto joules = [&](int device) {
      const std::string page =
          Output(fmt::format("curl -sS --noproxy '*' http://{}/metrics", Trim(address.str())));
      const std::string series = fmt::format(
          R"(node_hwmon_energy_joule_total{{chip="platform_accelstat_{}",sensor="energy1"}} )",
          device);
      EXPECT_THAT(page, HasSubstr(series));
      return std::stod(page.substr(page.find(series) + series.size()));
    };
    EXPECT_EQ(joules(1), 0);
    Output(daemon.Ctl("run mobilenet --step --device 1"));
    EXPECT_EQ(joules(0), 0);
    EXPECT_NEAR(joules(1), Sensor(daemon, "energy", 1) / 1e6, 1e-9);
    EXPECT_GT(joules(1), 0);
  }
}

int Events(const Fd& file, short wanted, int timeout_ms) {
  pollfd asked{file.get(), wanted, 0};
  poll(&asked, 1, timeout_ms);
  return asked.revents;
}

std::string ReadAfresh(const Fd& file) {
  lseek(file.get(), 0, SEEK_SET);
  return ReadRest(file.get(), 4096);
}

TEST(Poll, WakesWhenTheFileChangesAndNotOtherwise) {
  SKIP_WITHOUT_FUSE();
  const TestDaemon daemon("--idle --speed 0");
  const Fd count(open(daemon.Usage("inference_count").c_str(), O_RDONLY));
  const Fd crashes(open(daemon.File("firmware/crash_count").c_str(), O_RDONLY));
  EXPECT_EQ(ReadAfresh(count), "0\n");
  EXPECT_EQ(Events(count, POLLIN | POLLPRI, 0), POLLIN);

  // Edge-triggered, so that only the daemon's own wake-ups count.
  const Fd epoll(epoll_create1(0));
  epoll_event event{.events = EPOLLPRI | EPOLLET};
  ASSERT_EQ(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, count.get(), &event), 0);
  for (const auto& [command, text] :
       {std::pair("run mobilenet --step", "1\n"), {"clear inference_count", "0\n"}}) {
    EXPECT_EQ(epoll_wait(epoll.get(), &event, 1, 0), 0);
    Output(daemon.Ctl(command));
    EXPECT_EQ(epoll_wait(epoll.get(), &event, 1, 60'000), 1);
    EXPECT_EQ(Events(count, POLLPRI, 0), POLLPRI | POLLERR);
    EXPECT_EQ(ReadAfresh(count), text);
  }
  EXPECT_EQ(Events(crashes, POLLPRI, 0), 0);
}

TEST(Poll, NeedsNoOtherReaderOnALiveDevice) {
  SKIP_WITHOUT_FUSE();
  const TestDaemon daemon("--poll 1h");
  const Fd cycles(open(daemon.Usage("tpu_active_cycles").c_str(), O_RDONLY));
  const std::string before = ReadAfresh(cycles);
  EXPECT_EQ(Events(cycles, POLLPRI, 60'000), POLLPRI | POLLERR);
  EXPECT_GT(std::stoull(ReadAfresh(cycles)), std::stoull(before));
}

}  // namespace
}  // namespace accelstat
