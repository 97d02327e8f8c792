// A simulated chip with the driver's parser behind it, and workloads with round figures.
#pragma once

#include "driver/device/snapshot.h"
#include "driver/files/attributes.h"
#include "firmware-sim/device/device_sim.h"
#include "tests/driver/ingest.h"
#include "tests/support/files.h"

namespace accelstat {

using model::kMs;
using model::kSecond;
using model::kUs;

// Layers of `folds` folds, each of `fold_cycles`. On a 128x128 array a fold takes 382 + M cycles,
// and a layer has K / 128 of them. Its weights are K x N bytes.
inline std::shared_ptr<const Network> Layers(size_t count, uint64_t folds, uint64_t fold_cycles,
                                             uint64_t n = 128) {
  const Layer layer{"layer", fold_cycles - 382, n, 128 * folds};
  return std::make_shared<Network>(Network{"synthetic", std::vector(count, layer)});
}

inline Tenant OneJob(int32_t uid, std::shared_ptr<const Network> network, SimTime at = 0,
                     Priority priority = Priority::kNormal) {
  return {.uid = uid,
          .network = std::move(network),
          .every_ns = kUs,
          .priority = priority,
          .start_ns = at,
          .count = 1};
}

class TestBench {
 public:
  TestBench(const Chip& chip, Scenario scenario)
      : sim_(Must(DeviceSim::Create(chip, std::move(scenario)))), stats_(chip) {}

  DeviceSim& sim() { return *sim_; }

  // Runs to `time`, or to the end, and takes a report.
  TestBench& RunTo(SimTime time = kForever) {
    sim_->engine().Run(time);
    for (const auto& buffer : PackRecords(2, sim_->TakeReport(2, true))) Ingest(stats_, buffer);
    return *this;
  }

  uint64_t operator[](MetricRow metric) const { return stats_.DeviceTotal(metric.index); }
  std::string File(std::string_view name) {
    const Attributes files = UsageAttributes(stats_);
    return Must(FindAttribute(files, name))->show();
  }
  accel::v1::Snapshot Snapshot() const { return WholeSnapshot(stats_); }

 private:
  std::unique_ptr<DeviceSim> sim_;
  Ledger stats_;
};

}  // namespace accelstat
