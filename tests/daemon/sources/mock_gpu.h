// One GPU of mock_nvml/, in this process and on a clock of the test's own.
#pragma once

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <deque>

#include "driver/sources/nvml/nvml.h"
#include "tests/driver/sources/read_device.h"
#include "tests/e2e/harness/harness.h"

namespace accelstat {

class MockGpu {
 public:
  static constexpr int kSampleMs = 200;

  MockGpu(const FakeHost& host, const TestClock& clock) : host_(host), clock_(clock) {
    setenv("MOCK_NVML", folder_.c_str(), 1);
    EXPECT_NE(dlopen(ProgramPath("../mock-nvml/libnvidia-ml.so.1").c_str(), RTLD_NOW), nullptr);
    for (const char* name : {"init", "0/compute", "0/ring"}) Set(name, "");
    for (const char* name : {"count", "0/serial"}) Set(name, "1");
  }

  void Set(const std::string& name, const std::string& text) const {
    host_.Put(folder_ + "/" + name, text);
  }
  void TakeSample(int pid, int percent) {
    ring_.push_back(fmt::format("{} {} {}", pid, clock_.now.unix_us, percent));
    if (ring_.size() > 10'000 / kSampleMs) ring_.pop_front();
  }
  // Call it before a reading.
  void Publish() const {
    Set("0/ring", fmt::format("{}", fmt::join(ring_, " ")));
    Set("now_us", std::to_string(clock_.now.unix_us));
  }

 private:
  const FakeHost& host_;
  const TestClock& clock_;
  std::string folder_ = host_.sysfs() + "/../nvml";
  std::deque<std::string> ring_;
};

}  // namespace accelstat
