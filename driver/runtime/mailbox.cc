#include "driver/runtime/mailbox.h"

#include "proto/base/usdt.h"

namespace accelstat {
namespace {

absl::Status AnswerStatus(uint16_t code) {
  if (code == 0) return absl::OkStatus();
  const auto known = code <= 16 ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown;
  return Error(known, "the firmware answered {}", absl::StatusCodeToString(known));
}

}  // namespace

Mailbox::Mailbox(link::Endpoint endpoint, OnNotice on_notice, OnEvent on_event)
    : endpoint_(std::move(endpoint)),
      on_notice_(std::move(on_notice)),
      on_event_(std::move(on_event)),
      commands_(region().commands),
      responses_(region().responses),
      events_(region().events) {}

uint64_t Mailbox::Send(link::Command command, OnAnswer on_answer, Lease lease) {
  return Queue(command, nullptr, {std::move(on_answer), std::move(lease)});
}

void Mailbox::SendPayload(link::Code code, std::shared_ptr<const std::string> payload,
                          Lease lease) {
  const link::Command command{.code = code,
                              .address = offsetof(link::Region, payload),
                              .size = static_cast<uint32_t>(payload->size())};
  Queue(command, std::move(payload),
        {[this](const absl::Status&, uint32_t) { payload_lent_ = false; }, std::move(lease)});
}

uint64_t Mailbox::Queue(link::Command command, std::shared_ptr<const std::string> payload,
                        Open open) {
  command.seq = ++last_seq_;
  ACCEL_PROBE(mailbox_request, this, command.seq, static_cast<int>(command.code));
  open_[command.seq] = std::move(open);
  // A question about usage overtakes: the watchdog times it, and payloads go one at a time.
  const bool urgent =
      command.code == link::Code::kGetUsageV1 || command.code == link::Code::kGetUsageV2;
  unsent_.emplace(urgent ? unsent_.begin() : unsent_.end(), command, std::move(payload));
  if (!receiving_) Flush();
  return command.seq;
}

void Mailbox::Flush() {
  const size_t before = unsent_.size();
  for (; !unsent_.empty(); unsent_.pop_front()) {
    const auto& [command, payload] = unsent_.front();
    if (payload && payload_lent_) break;
    if (payload) std::memcpy(region().payload, payload->data(), payload->size());
    if (!commands_.Push(command)) break;
    if (payload) payload_lent_ = true;
  }
  if (unsent_.size() != before) endpoint_.RingDoorbell();
}

absl::Status Mailbox::Receive() {
  const bool alive = endpoint_.QuietDoorbell();
  // In this order, every event told before one of these responses is handled before it.
  const uint32_t waiting = responses_.Waiting();
  const uint32_t events = events_.Waiting();
  if (std::max(waiting, events) > link::kRingSlots) {
    return absl::DataLossError("its response or event ring is corrupt");
  }
  receiving_ = true;
  for (uint32_t i = 0; i < events; ++i) on_event_(events_.Pop());
  for (uint32_t i = 0; i < waiting && broken_.ok(); ++i) {
    const link::Response response = responses_.Pop();
    if ((response.seq & link::kNoticeBit) != 0) {
      on_notice_(response);
    } else if (auto command = open_.extract(response.seq)) {
      ACCEL_PROBE(mailbox_answer, this, response.seq, static_cast<int>(response.code));
      const OnAnswer& on_answer = command.mapped().on_answer;
      if (on_answer) on_answer(AnswerStatus(response.code), response.retval);
    }
  }
  receiving_ = false;
  Flush();
  // The firmware may be waiting for room.
  if (std::max(waiting, events) == link::kRingSlots) endpoint_.RingDoorbell();
  if (!alive) Break(absl::UnavailableError("it closed the link"));
  return broken_;
}

void Mailbox::FailAll(const absl::Status& why) {
  for (auto& [seq, open] : std::exchange(open_, {})) {
    if (open.on_answer) open.on_answer(why, 0);
  }
}

}  // namespace accelstat
