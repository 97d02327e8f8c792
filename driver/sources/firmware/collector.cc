#include "driver/sources/firmware/collector.h"

namespace accelstat {

Collector::Collector(Mailbox& mailbox, uint64_t boot_id, uint64_t counted, OnReport on_report)
    : mailbox_(mailbox), boot_id_(boot_id), received_(counted), on_report_(std::move(on_report)) {}

void Collector::Acknowledge(uint64_t number) {
  std::atomic_ref(mailbox_.region().acknowledged).store(number);
}

void Collector::Ask() {
  asking_since_ = Clock::now();
  mailbox_.Send({.code = fell_back_ ? link::Code::kGetUsageV1 : link::Code::kGetUsageV2,
                 .address = offsetof(link::Region, usage),
                 .size = kUsageBufferBytes,
                 .flags = fell_back_ ? 0u : 2u},
                [this](const absl::Status& status, uint32_t) { OnAnswer(status); });
}

void Collector::OnAnswer(const absl::Status& status) {
  if (!fell_back_ && (absl::IsUnimplemented(status) || absl::IsUnavailable(status))) {
    fell_back_ = true;
    return Ask();
  }
  if (!status.ok())
    return mailbox_.Break(
        Error(absl::StatusCode::kAborted, "asked for usage: {}", Message(status)));
  const link::BufferInfo info = link::CopyOnce(mailbox_.region().buffer_info);
  if (info.number == 0) return mailbox_.Break(absl::DataLossError("it sent a buffer numbered 0"));
  if (info.number > received_) {
    gap_ |= received_ != 0 && info.number != received_ + 1;
    received_ = info.number;
    const uint8_t* shared = mailbox_.region().usage;
    buffers_.emplace_back(shared, shared + kUsageBufferBytes);
    const BufferHeader header = ReadBufferHeader(buffers_.back());
    if (header.ok()) buffers_.back().resize(header.used_bytes());
  }
  answers_ = (info.flags & link::kMoreFollows) != 0 ? answers_ + 1 : 0;
  if (answers_ == kMaxBuffersInReport)
    return mailbox_.Break(absl::DataLossError("its report has no end"));
  if (answers_ % kMaxBuffersAtOnce != 0) return Ask();
  asking_since_.reset();
  on_report_(
      {.position = {boot_id_, received_},
       .gap = std::exchange(gap_, false) ? std::optional(Gap{gap::kSkipped}) : std::nullopt,
       .more_follows = answers_ != 0,
       .condition = {info.simulated_ns, info.lag_ns, info.frequency_khz,
                     (info.flags & link::kSuspended) != 0, (info.flags & link::kTimeHeld) != 0},
       .firmware = {{.buffers = std::exchange(buffers_, {})}}},
      info);
}

}  // namespace accelstat
