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
      bandwidth_(mapping.array.srams.value().bandwidth),
      engine_(engine),
      port_(port),
      chunks_(ChunksOf(operand, mapping, layer)) {
  if (operand_ != kOfmap && next_) Transfer(next_->words);
}

void DoubleBuffer::Swap() {
  const uint64_t taken = std::exchange(next_, chunks_->Next()).value().words;
  if (operand_ == kOfmap) {
    Flush();
    unsent_ = taken;
  } else if (next_) {
    Transfer(next_->words);
  }
}

void DoubleBuffer::Flush() {
  if (unsent_ > 0) Transfer(std::exchange(unsent_, 0));
}

void DoubleBuffer::Transfer(uint64_t words) {
  words_moved_ += words;
  if (port_ == nullptr) return;
  const SimTime cycles = CeilDiv(words, bandwidth_.value());
  // Only the last flush can find the port still busy.
  const SimTime begins = std::max(engine_.now(), port_range_ ? port_range_->last + 1 : 0);
  port_range_ = {port_range_ ? port_range_->first : begins, begins + cycles - 1};
  port_cycles_ += cycles;
  ready_ = Signal::Pending();
  port_->Push(std::make_unique<TransferTask>(operand_, words, cycles, port_->traced()), {}, ready_);
}

}  // namespace accelstat
