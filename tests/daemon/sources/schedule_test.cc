// A bill depends on the usage alone. Random histories of known truth are played through each
// source, under several schedules of readings.
#include <random>

#include "driver/sources/drm/drm.h"
#include "driver/sources/edgetpu/edgetpu.h"
#include "tests/daemon/sources/scripted_gpu.h"

namespace accelstat {
namespace {

constexpr int kTickMs = 50, kTicksPerSample = ScriptedGpu::kSampleMs / kTickMs, kUsers = 3;
constexpr uint64_t kIdleW = 30, kLimitW = 400, kTickUs = uint64_t{kTickMs} * 1000;

struct Tick {
  int user = 0, percent = 0;
  uint64_t busy_w = 0;
  bool named = true;  // By NVML's sample.

  uint64_t busy_us() const { return kTickUs * static_cast<uint64_t>(percent) / 100; }
  uint64_t energy_uj() const { return busy_w * busy_us() + kIdleW * (kTickUs - busy_us()); }
};

// Quiet at both ends. Between them come jobs, alone or in pairs that take turns, and pauses.
std::vector<Tick> RandomHistory(std::mt19937& random) {
  const auto between = [&random](int least, int most) {
    return least + static_cast<int>(random() % static_cast<unsigned>(most - least + 1));
  };
  std::vector<Tick> ticks(8000 / kTickMs);
  for (int job = 0; job < 2 * kUsers; ++job) {
    const Tick work{job % kUsers, between(30, 100), static_cast<uint64_t>(between(150, 400))};
    const int partner = between(0, 2) == 0 ? between(0, kUsers - 1) : work.user;
    for (int samples = between(150, 250); samples > 0; --samples) {
      ticks.insert(ticks.end(), kTicksPerSample, work);
      // Among several, a name that is left to chance would make the split one too.
      ticks.back().named = partner != work.user || between(1, 100) <= work.percent;
      if (between(0, 1) == 0) continue;
      std::for_each(ticks.end() - kTicksPerSample, ticks.end(), [&](Tick& t) { t.user = partner; });
    }
    ticks.resize(ticks.size() +
                 static_cast<size_t>(between(0, 1) * between(1, 40) * kTicksPerSample));
  }
  ticks.resize(ticks.size() + 4000 / kTickMs);
  return ticks;
}

// A host with one device of some driver, whose files follow the ticks.
class World {
 public:
  explicit World(std::string driver) : driver_(std::move(driver)) {
    for (int user = 0; user < kUsers; ++user) host_.AddProcess(100 + user, 1000 + user);
    if (driver_ == "nvml") {
      gpu_.SetProcesses({Computes(100), Computes(101), Computes(102)});
      gpu_.limit_mw = kLimitW * 1000;
      gpu_.errors[gpu::kEnergy] = gpu::kSuccess;
    } else if (driver_ != "edgetpu") {
      hwmon_ = host_.AddDevice("0000:03:00.0", driver_) + "/hwmon/hwmon0/";
      host_.Put(hwmon_ + "power1_cap", std::to_string(kLimitW * 1'000'000));
    }
    Publish();
  }

  ReadDevice Open() const {
    const auto drm = [](const HostRoots& roots) { return MakeDrmFinder(roots, {}); };
    if (!hwmon_.empty()) return {host_, drm, clock.reader()};
    return {host_, driver_ == "nvml" ? MakeNvmlFinder : MakeEdgeTpuFinder, clock.reader()};
  }

  void Play(const Tick& tick) {
    clock.Pass(kTickMs);
    used[tick.user] += {tick.busy_us(), tick.busy_w * tick.busy_us()};
    energy_uj += tick.energy_uj();
    power_uw_ = tick.energy_uj() * 1'000'000 / kTickUs;
    // A meter moves in steps.
    if (++ticks_ % 2 == 0) meter_uj = energy_uj;
    if (ticks_ % kTicksPerSample == 0)
      gpu_.TakeSample(clock.now.unix_us, tick.named ? 100 + tick.user : 0, tick.percent);
  }

  void Publish() {
    constexpr uint64_t kStartUj = 5'000'000'000, kCyclesPerUs = 19;
    std::string table = "uid: 100\n";
    for (int user = 0; user < kUsers; ++user) {
      const uint64_t time_us = used[user].time_us;
      table += fmt::format("{}: {}\n", 1000 + user, time_us);
      if (hwmon_.empty()) continue;
      const std::string cycles = fmt::format(
          "drm-driver: xe\ndrm-client-id: {}\ndrm-cycles-ccs: {}\ndrm-total-cycles-ccs: {}\n", user,
          time_us * kCyclesPerUs, (ticks_ + 1) * kTickUs * kCyclesPerUs);
      host_.Hold(100 + user, 3, driver_ == "xe" ? cycles : ClientText(user, time_us));
    }
    if (driver_ == "edgetpu")
      return host_.Put("sys/devices/platform/1a000000.rio/tpu_usage", table);
    if (driver_ == "amdgpu") return host_.Put(hwmon_ + "power1_input", std::to_string(power_uw_));
    if (!hwmon_.empty())
      return host_.Put(hwmon_ + "energy1_input", std::to_string(kStartUj + meter_uj));
    gpu_.energy_mj = (kStartUj + meter_uj) / 1000;
    gpu_.Publish(clock.now.unix_us);
  }

  TestClock clock;
  Amount used[kUsers];
  uint64_t energy_uj = 0, meter_uj = 0;

 private:
  std::string driver_, hwmon_;
  FakeHost host_;
  ScriptedGpu gpu_ = GpuInThisProcess(host_);
  uint64_t ticks_ = 0, power_uw_ = kIdleW * 1'000'000;
};

enum class Schedule : uint8_t { kEachSecond, kUneven, kWithGaps };

// Returns the milliseconds until the next reading.
int Disturb(Schedule schedule, std::mt19937& random, World& world, ReadDevice& device) {
  if (schedule == Schedule::kEachSecond) return 1000;
  const auto luck = random() % 300;
  if (luck < 3) world.clock.Suspend(28'800'000);
  if (luck >= 3 && luck < 7) device.Restart();
  if (luck >= 5 && luck < 9) return schedule == Schedule::kWithGaps ? 40'000 : 3000;
  // Mostly someone watches.
  return luck < 200 ? 250 : kTickMs * static_cast<int>(1 + random() % 30);
}

struct Billed {
  Charged time_us, energy_uj;
};

Billed PlayThrough(const std::string& driver, const std::vector<Tick>& history, Schedule schedule,
                   std::mt19937& random) {
  World world(driver);
  ReadDevice device = world.Open();
  Charged time_us;
  int wait_ms = 0;
  const auto read = [&] {
    world.Publish();
    for (const auto& [name, more_us] : device.Read()) time_us[name] += more_us;
  };
  for (size_t i = 0; i < history.size(); ++i, wait_ms -= kTickMs) {
    if (wait_ms <= 0) {
      read();
      // The first seconds teach the idle power.
      wait_ms = i < 2000 / kTickMs ? 1000 : Disturb(schedule, random, world, device);
    }
    world.Play(history[i]);
  }
  read();

  // The resolution is 2%, as for the schedule.
  for (int user = 0; user < kUsers; ++user) {
    const std::string name = std::to_string(1000 + user);
    const uint64_t used_us = world.used[user].time_us, used_uj = world.used[user].energy_uj;
    EXPECT_LE(time_us[name], used_us + used_us / 50) << name;
    EXPECT_LE(device.energy_uj[name], used_uj + used_uj / 50) << name;
    if (schedule == Schedule::kWithGaps) continue;
    EXPECT_GE(time_us[name], used_us - used_us / 50) << name;
  }
  uint64_t sum_uj = device.state().nvml().waiting_uj();
  for (const auto& [name, part_uj] : device.energy_uj) sum_uj += part_uj;
  if (driver != "amdgpu" && driver != "edgetpu") {
    EXPECT_EQ(sum_uj,
              world.meter_uj / (driver == "nvml" ? 1000 : 1) * (driver == "nvml" ? 1000 : 1));
  }
  return {time_us, device.energy_uj};
}

class Schedules : public testing::TestWithParam<const char*> {};

TEST_P(Schedules, ChangeNoBillAndOverchargeNobody) {
  const char* rounds = std::getenv("ACCEL_SCHEDULE_SEEDS");
  for (int seed = 0; seed < (rounds != nullptr ? std::stoi(rounds) : kSanitized ? 1 : 2); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(static_cast<unsigned>(seed));
    const std::vector<Tick> history = RandomHistory(random);
    Billed even = PlayThrough(GetParam(), history, Schedule::kEachSecond, random);
    Billed uneven = PlayThrough(GetParam(), history, Schedule::kUneven, random);
    for (int user = 0; user < kUsers; ++user) {
      for (Charged Billed::*figure : {&Billed::time_us, &Billed::energy_uj}) {
        const std::string name = std::to_string(1000 + user);
        const auto expected = static_cast<double>((even.*figure)[name]);
        EXPECT_NEAR(static_cast<double>((uneven.*figure)[name]), expected, expected / 50) << name;
      }
    }
    SCOPED_TRACE("with gaps");
    PlayThrough(GetParam(), history, Schedule::kWithGaps, random);
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Schedules,
                         testing::Values("nvml", "i915", "xe", "amdgpu", "edgetpu"),
                         [](const auto& each) { return std::string(each.param); });

}  // namespace
}  // namespace accelstat
