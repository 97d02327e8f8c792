// What a Device may expect of every source. A new source gets a Rig, and a place in Rigs.
#include <sys/socket.h>

#include "driver/device/device.h"
#include "driver/device/snapshot.h"
#include "driver/report/messages.h"
#include "driver/sources/replay/replay_source.h"
#include "proto/base/unix_socket.h"
#include "tests/driver/scripted_firmware.h"
#include "tests/driver/toy_source.h"

namespace accelstat {
namespace {

// A rig has a source. With each Work, uid 1000 runs one inference of 250 us, which the next sample
// must bring. Pump plays the other side, and says whether there was anything to do.
const RawBytes kOneInference = RawPage({RawTime(1000, 845'000, 250), {3, 2, 1}});

struct FirmwareRig {
  struct Attached : TestFirmwareSource {
    using TestFirmwareSource::TestFirmwareSource;
    void Start(OnDone ready) override {
      const auto sockets = Must(SocketPair(SOCK_SEQPACKET));
      Must(Attach(sockets.first.get()));
      firmware.emplace(sockets.second.get());
      firmware->Identify(1, "janeiro");
      Source::Start(std::move(ready));
      Poll();
    }
    std::optional<ScriptedFirmware> firmware;
  };

  void Work() { worked = true; }
  bool Pump() {
    if (source.firmware->waiting() == 0) return false;
    source.firmware->SendBuffer(++sent, std::exchange(worked, false) ? kOneInference : RawPage({}));
    source.Poll();
    return true;
  }

  Attached source{{.watchdog = std::chrono::hours(1)}};
  uint64_t sent = 0;
  bool worked = false;
};

struct ReplayRig {
  static std::shared_ptr<Tape> OneInferenceASecond() {
    auto tape = std::make_shared<Tape>();
    for (uint64_t second = 1; second <= 10; ++second) {
      Must(tape->Add(
          {ChunkType::kBuffer, second * 1'000'000'000, kOneInference, 0, {.version = 1}, {}, {}}));
    }
    return tape;
  }

  void Work() {
    source.Advance(1'000'000'000, [](const absl::Status&) {});
  }
  bool Pump() { return false; }

  ReplaySource source{{}, OneInferenceASecond(), ReplaySource::Pace{.speed = 0}};
};

struct ToyRig {
  struct OnDemand : ToySource {
    void Sample() override {
      if (std::exchange(worked, false)) return ToySource::Sample();
      listener().OnReport({});
    }
    bool worked = false;
  };

  void Work() { source.worked = true; }
  bool Pump() { return false; }

  OnDemand source;
};

struct KeptReports : Tap {
  void OnReport(const Report& report) override { all.push_back(report); }
  std::vector<Report> all;
};

struct SlowJournal : Journal {
  void Append(uint32_t, const Report&, std::function<void()> then) override {
    waiting.push_back(std::move(then));
  }
  void Clear(uint32_t, const std::string&, std::function<void()> then) override { then(); }
  void SaveIncidents(uint32_t) override {}
  std::vector<std::function<void()>> waiting;
};

template <typename Rig>
class SourceContract : public testing::Test {
 protected:
  SourceContract() {
    device_.AddTap(reports_);
    rig_.source.Start([this](const absl::Status& status) { starts_.push_back(ErrorOf(status)); });
    PumpAll();
  }

  void PumpAll() {
    while (rig_.Pump()) {
    }
  }
  void WorkAndSample(int times = 1) {
    for (int i = 0; i < times; ++i) {
      rig_.Work();
      device_.Settle([this](const absl::Status& status) { answers_.push_back(ErrorOf(status)); });
      PumpAll();
    }
  }
  std::string File(std::string_view name) {
    return Must(FindAttribute(device_.attributes(), name))->show();
  }

  Rig rig_;
  Device device_{{.poll_interval = std::chrono::hours(1)}, rig_.source, [](Clock::time_point) {}};
  std::shared_ptr<KeptReports> reports_ = std::make_shared<KeptReports>();
  std::vector<std::string> starts_, answers_;
};

using Rigs = testing::Types<FirmwareRig, ReplayRig, ToyRig>;
TYPED_TEST_SUITE(SourceContract, Rigs, );

TYPED_TEST(SourceContract, StartsOnceAndIsThenWell) {
  EXPECT_THAT(this->starts_, testing::ElementsAre("no error"));
  EXPECT_EQ(this->File("firmware/status"), "ok\n");
  EXPECT_FALSE(this->device_.info().kind.empty());
}

TYPED_TEST(SourceContract, AnswersEachSampleAndCountsUsageOnce) {
  this->WorkAndSample(3);
  this->device_.Settle([](const absl::Status&) {});
  this->PumpAll();
  EXPECT_EQ(this->answers_, std::vector<std::string>(3, "no error"));
  EXPECT_EQ(this->File("inference_count"), "3\n");
  EXPECT_EQ(this->File("tpu_usage"), "uid: 226000 627000 845000 1066000\n1000: 0 0 750 0\n");
  EXPECT_EQ(this->File("firmware/gap_count"), "0\n");
  EXPECT_THAT(RejectionCounts(this->device_.ledger()), testing::IsEmpty());
}

TYPED_TEST(SourceContract, ReportsGoForwardAndHaveOnlyWhatItCovers) {
  this->WorkAndSample(3);
  uint64_t number = 0;
  for (const Report& report : this->reports_->all) {
    EXPECT_GE(report.position.number, std::exchange(number, report.position.number));
    const FirmwareMetrics firmware = report.firmware.value_or(FirmwareMetrics());
    for (const Reading& reading : firmware.readings) {
      EXPECT_TRUE(this->device_.info().coverage.metrics[reading.metric.index]);
    }
  }
  EXPECT_GE(this->reports_->all.size(), 3u);
}

TYPED_TEST(SourceContract, NobodySeesAReportBeforeTheJournalHasIt) {
  SlowJournal journal;
  this->device_.set_journal(&journal);
  this->WorkAndSample();
  EXPECT_EQ(this->File("inference_count"), "0\n");
  for (const auto& then : std::exchange(journal.waiting, {})) then();
  EXPECT_EQ(this->File("inference_count"), "1\n");
}

TYPED_TEST(SourceContract, ItsReportsCanBeStoredAndRecorded) {
  this->WorkAndSample(2);
  Ledger again(*this->device_.info().chip);
  for (const Report& report : this->reports_->all) {
    Report restored;
    RestoreReport(SaveReport(report, SavedFor::kState), restored);
    again.Add(restored);
  }
  EXPECT_EQ(again.total_time_us(), 500u);
  EXPECT_EQ(UsageTexts(again)["inference_count"], "2\n");
}

TYPED_TEST(SourceContract, WhatItLacksIsAbsentOrRefused) {
  const Device& device = this->device_;
  const accel::v1::Snapshot snapshot = WholeSnapshot(device.ledger());
  const auto has_file = [&](std::string_view name) {
    return FindAttribute(device.attributes(), name).ok();
  };
  for (size_t row = 0; row < kMetricCount; ++row) {
    const bool shown = device.info().coverage.metrics[row] && !kMetrics[row].Has(kNoFile);
    EXPECT_EQ(has_file(kMetrics[row].name), shown) << kMetrics[row].name;
    EXPECT_EQ(snapshot.metrics().contains(std::string(kMetrics[row].name)), shown);
  }
  Source& source = this->rig_.source;
  EXPECT_EQ(has_file("fw_thread_stats"), device.info().coverage.thread_stacks);
  EXPECT_EQ(has_file("memory/dram/total_bytes"), source.runtime() != nullptr);
  EXPECT_EQ(device.Require(Need::kTime).ok(), source.time() != nullptr);
  EXPECT_EQ(device.Require(Need::kFaults).ok(), source.faults() != nullptr);
  EXPECT_TRUE(!device.Require(Need::kJobs).ok() || device.Require(Need::kMemory).ok());
}

TEST(ToySource, IsTheOneInTheManual) {
  EXPECT_NE(Slurp(SourcePath("docs/internals/adding-a-source.md"))
                .find(Slurp(SourcePath("tests/driver/toy_source.h"))),
            std::string::npos);
}

}  // namespace
}  // namespace accelstat
