#include "firmware-sim/model/double_buffer.h"

#include <utility>

namespace accelstat {
namespace {

class TransferTask final : public Task {
 public:
  TransferTask(Operand operand, uint64_t words, SimTime cycles, bool traced)
      : label_(operand == kOfmap ? "write" : "read"), cycles_(cycles) {
    if (traced) details_ = {{"bytes", words}};
  }

  Step Resume() override {
    return cycles_ == 0 ? Step::Done() : Step::Busy(std::exchange(cycles_, 0), label_, &details_);
  }

 private:
  std::string_view label_;
  SimTime cycles_;
  SpanDetails details_;
};

}  // namespace

DoubleBuffer::DoubleBuffer(Operand operand, const Mapping& mapping, const Layer& layer,
                           const Engine& engine, Executor* port)
    : operand_(operand),
      bandwidth_(mapping.array.srams.value().bandwidth.value_or(1)),
      engine_(engine),
      port_(port),
      chunks_(ChunksOf(operand, mapping, layer)) {
  if (operand_ != kOfmap && next_) Transfer(next_->words, Ending::kWholeCycle);
}

void DoubleBuffer::Swap() {
  const uint64_t taken = std::exchange(next_, chunks_->Next()).value().words;
  const uint64_t to_fetch = next_ ? next_->words : 0;
  Transfer(operand_ == kOfmap ? std::exchange(unsent_, taken) : to_fetch, Ending::kWithinCycle);
}

void DoubleBuffer::Transfer(uint64_t words, Ending ending) {
  words_moved_ += words;
  if (port_ == nullptr || words == 0) return;
  if (port_free_ < engine_.now()) {
    port_free_ = engine_.now();
    sent_in_cycle_ = 0;
  }
  const uint64_t due = sent_in_cycle_ + words;
  const bool whole = ending == Ending::kWholeCycle;
  const SimTime cycles = whole ? CeilDiv(due, bandwidth_) : due / bandwidth_;
  port_range_ = {port_range_ ? port_range_->first : port_free_,
                 port_free_ + CeilDiv(due, bandwidth_) - 1};
  port_free_ += cycles;
  sent_in_cycle_ = whole ? 0 : due % bandwidth_;
  ready_ = Signal::Pending();
  port_->Push(std::make_unique<TransferTask>(operand_, words, cycles, port_->traced()), {}, ready_);
}

}  // namespace accelstat
