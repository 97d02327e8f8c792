#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "driver/report/report.h"
#include "driver/runtime/mailbox.h"
#include "proto/base/time.h"

namespace accelstat {

// Fetches reports over one attach: settles the metrics version, follows "more follows", and drops
// buffers that were counted before. The reports have their buffers, but are not yet decoded.
class Collector {
 public:
  static constexpr size_t kMaxBuffersAtOnce = 4096;
  static constexpr size_t kMaxBuffersInReport = 64 * kMaxBuffersAtOnce;

  // With the sensors as the firmware gave them, whether it has any or not.
  using OnReport = std::function<void(Report, const link::BufferInfo&)>;

  // `counted` is the highest buffer number of this boot that the driver already has.
  Collector(Mailbox& mailbox, uint64_t boot_id, uint64_t counted, OnReport on_report);

  // Asks for a report, or for the rest of one.
  void Ask();
  // Lets the firmware forget the buffers up to `number`.
  void Acknowledge(uint64_t number);

  // When the question now open was put.
  std::optional<Clock::time_point> asking_since() const { return asking_since_; }

 private:
  void OnAnswer(const absl::Status& status);

  Mailbox& mailbox_;
  uint64_t boot_id_;
  uint64_t received_;
  OnReport on_report_;
  bool fell_back_ = false;
  std::vector<std::vector<uint8_t>> buffers_;
  size_t answers_ = 0;
  bool gap_ = false;
  std::optional<Clock::time_point> asking_since_;
};

}  // namespace accelstat
