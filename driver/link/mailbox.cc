#include "driver/link/mailbox.h"

namespace accelstat {
namespace {

absl::Status AnswerStatus(uint16_t code) {
  if (code == 0) return absl::OkStatus();
  const auto known = code <= 16 ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown;
  return Error(known, "the firmware answered {}", absl::StatusCodeToString(known));
}

}  // namespace

Mailbox::Mailbox(link::Endpoint endpoint, OnNotice on_notice)
    : endpoint_(std::move(endpoint)),
      on_notice_(std::move(on_notice)),
      commands_(region().commands),
      responses_(region().responses) {}

void Mailbox::Send(link::Command command, OnAnswer on_answer) {
  command.seq = ++last_seq_;
  open_.emplace(command.seq, std::move(on_answer));
  unsent_.push_back(command);
  if (!receiving_) Flush();
}

void Mailbox::Flush() {
  const size_t before = unsent_.size();
  while (!unsent_.empty() && commands_.Push(unsent_.front())) unsent_.pop_front();
  if (unsent_.size() != before) endpoint_.RingDoorbell();
}

absl::Status Mailbox::Receive() {
  const bool alive = endpoint_.QuietDoorbell();
  const uint32_t waiting = responses_.Waiting();
  if (waiting > link::kRingSlots) return absl::DataLossError("its response ring is corrupt");
  receiving_ = true;
  for (uint32_t i = 0; i < waiting && broken_.ok(); ++i) {
    const link::Response response = responses_.Pop();
    if ((response.seq & link::kNoticeBit) != 0) {
      on_notice_(response);
    } else if (auto command = open_.extract(response.seq)) {
      command.mapped()(AnswerStatus(response.code), response.retval);
    }
  }
  receiving_ = false;
  Flush();
  if (!alive) Break(absl::UnavailableError("it closed the link"));
  return broken_;
}

void Mailbox::FailAll(const absl::Status& why) {
  for (auto& [seq, on_answer] : std::exchange(open_, {})) on_answer(why, 0);
}

}  // namespace accelstat
