// NVML's estimate of time, on a scripted GPU and a clock of the test's own.
#include "tests/daemon/sources/scripted_gpu.h"

namespace accelstat {
namespace {

// Processes 100 and 200 have the GPU open. It takes five samples a second.
class NvmlTime : public testing::Test {
 protected:
  NvmlTime() {
    host_.AddProcess(100, 1001);
    host_.AddProcess(200, 1002);
    gpu_.SetProcesses({Computes(100), Computes(200)});
    Pass(5, 0, 0);
    Read();
  }

  void Pass(int samples, int pid, int percent) {
    for (int i = 0; i < samples; ++i) {
      clock_.Pass(ScriptedGpu::kSampleMs);
      gpu_.TakeSample(clock_.now.unix_us, pid, percent);
    }
  }
  Charged Read() {
    gpu_.Publish(clock_.now.unix_us);
    return device_.Read();
  }
  void Account(uint32_t pid, uint32_t percent, int64_t start_us) {
    gpu_.SetProcesses({{pid, gpu::kCompute, 1, static_cast<uint64_t>(start_us), percent}});
  }

  FakeHost host_;
  TestClock clock_;
  ScriptedGpu gpu_ = GpuInThisProcess(host_);
  ReadDevice device_{host_, MakeNvmlFinder, clock_.reader()};
};

TEST_F(NvmlTime, ABurstAfterAPauseCostsItsOwnLength) {
  for (const int pause : {1, 4, 20}) {
    for (int second = 0; second < pause; ++second) {
      Pass(5, 0, 0);
      EXPECT_EQ(Read(), Charged());
    }
    Pass(3, 100, 100);
    Pass(2, 0, 0);
    EXPECT_EQ(Read(), (Charged{{"1001", 600'000}})) << pause;
  }
}

TEST_F(NvmlTime, SamplesThatNameNobodyAreASoleHoldersOrElseUnattributed) {
  Pass(5, 0, 50);
  EXPECT_EQ(Read(), (Charged{{"-1 (unattributed)", 500'000}}));
  gpu_.SetProcesses({Computes(200)});
  Pass(5, 0, 0);
  Read();
  Pass(5, 0, 50);
  EXPECT_EQ(Read(), (Charged{{"1002", 500'000}}));
}

TEST_F(NvmlTime, AnIdleHolderTakesNothingFromAJobThatIsNamedNowAndThen) {
  Pass(2, 100, 50);
  Pass(3, 0, 50);
  EXPECT_EQ(Read(), (Charged{{"1001", 500'000}}));
  Pass(5, 0, 50);
  EXPECT_EQ(Read(), (Charged{{"1001", 500'000}}));
  Pass(5, 0, 100);
  EXPECT_EQ(Read(), (Charged{{"-1 (unattributed)", 1'000'000}}));
}

TEST_F(NvmlTime, ALightUserIsNotRoundedToNothing) {
  Pass(1, 200, 4);
  Pass(4, 0, 0);
  EXPECT_EQ(Read(), (Charged{{"1002", 8000}}));
}

TEST_F(NvmlTime, AProcessThatEndsBeforeItsLastSampleIsStillKnown) {
  host_.EndProcess(100);
  gpu_.SetProcesses({Computes(200)});
  for (int i = 0; i < 3; ++i) {
    clock_.Pass(10);
    Read();
  }
  clock_.Pass(ScriptedGpu::kSampleMs - 30);
  gpu_.TakeSample(clock_.now.unix_us, 100, 5);
  EXPECT_EQ(Read(), (Charged{{"1001", 10'000}}));
}

TEST_F(NvmlTime, AStallIsChargedOnlyAsFarAsTheRingReaches) {
  Pass(150, 100, 100);
  Pass(50, 200, 100);
  EXPECT_EQ(Read(), (Charged{{"1002", 10'000'000}}));
  EXPECT_EQ(device_.last.gap.value_or(Gap()).cause, "stalled");
}

TEST_F(NvmlTime, AWatchedTimeWithoutSamplesIsNoGap) {
  for (int second = 0; second < 30; ++second) {
    clock_.Pass(1000);
    Read();
  }
  Pass(5, 100, 50);
  EXPECT_EQ(Read(), (Charged{{"1001", 500'000}}));
  EXPECT_FALSE(device_.last.gap);
}

TEST_F(NvmlTime, ASuspendIsNeitherWorkNorAGap) {
  clock_.Suspend(28'800'000);
  Pass(25, 100, 50);
  EXPECT_EQ(Read(), (Charged{{"1001", 2'500'000}}));
  EXPECT_FALSE(device_.last.gap);
}

TEST_F(NvmlTime, AShortDowntimeIsToldByTheSamples) {
  Pass(10, 100, 100);
  device_.Restart();
  EXPECT_EQ(Read(), (Charged{{"1001", 2'000'000}}));
  EXPECT_FALSE(device_.last.gap);
}

TEST_F(NvmlTime, AccountingGivesWhatALongDowntimeIsSureToHaveHeldOnce) {
  const int64_t start_us = clock_.now.unix_us;
  host_.AddProcess(300, 1003);
  gpu_.SetProcesses({Computes(300)});
  // 60 s of its first 100, of which a whole percentage proves 59.
  Pass(300, 300, 100);
  Pass(200, 0, 0);
  Account(300, 60, start_us);
  device_.Restart();
  EXPECT_EQ(Read(), (Charged{{"1003", 59'000'000}}));
  Pass(500, 0, 0);
  Account(300, 30, start_us);
  device_.Restart();
  EXPECT_EQ(Read(), Charged());
}

TEST_F(NvmlTime, ItGoesOnAfterTheClockIsSetBack) {
  clock_.now.unix_us -= 3600 * kUsPerSecond;
  Pass(5, 100, 80);
  EXPECT_EQ(Read(), (Charged{{"1001", 800'000}}));
  Pass(5, 100, 40);
  EXPECT_EQ(Read(), (Charged{{"1001", 400'000}}));
}

TEST_F(NvmlTime, AnMpsServerPaysNothingButItsNameAloneIsNoExcuse) {
  host_.AddProcess(700, 0, "/", "nvidia-cuda-mps");
  for (const auto& [clients, payer] : {std::pair(0, "0"), {1, "1001"}, {2, "-1 (unattributed)"}}) {
    gpu_.SetProcesses({Computes(700, 2'000'000'000), Computes(100), Computes(200)});
    for (int i = 1; i <= clients; ++i) gpu_.processes[i].kinds |= gpu::kMpsClient;
    Pass(5, 700, 90);
    EXPECT_EQ(Read(), (Charged{{payer, 900'000}}));
  }
  EXPECT_THAT(device_.notes(), HasSubstr("MPS"));
}

}  // namespace
}  // namespace accelstat
