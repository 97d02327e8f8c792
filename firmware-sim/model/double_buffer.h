// An operand's SRAM as two halves. The array works with one while the port to DRAM fills the other
// or, for the output, empties it. When the array needs the next chunk it waits for the port, and
// the halves swap.
#pragma once

#include <utility>

#include "firmware-sim/engine/executor.h"
#include "firmware-sim/model/chunks.h"

namespace accelstat {

// The cycles from one to another, both included.
struct CycleRange {
  SimTime first = 0;
  SimTime last = 0;
};

// Lives for one layer, which starts with both halves empty.
class DoubleBuffer {
 public:
  // With no port, transfers take no time. An input's first chunk is fetched at once.
  DoubleBuffer(Operand operand, const Mapping& mapping, const Layer& layer, const Engine& engine,
               Executor* port);

  // What the array turns to next; nothing if it has its last chunk.
  const std::optional<Chunk>& next() const { return next_; }
  // Raised once the port is done with the other half.
  const Signal& ready() const { return ready_; }
  // Must be ready, and have a next chunk.
  void Swap();
  // Sends out what the array has last written.
  void Drain() { Transfer(std::exchange(unsent_, 0), Ending::kWholeCycle); }

  uint64_t words_moved() const { return words_moved_; }
  uint64_t port_cycles() const { return port_ != nullptr ? CeilDiv(words_moved_, bandwidth_) : 0; }
  // From the first transfer to the last; nothing without a port.
  const std::optional<CycleRange>& port_range() const { return port_range_; }

 private:
  // The array goes on in the cycle in which a transfer ends. A fill or a drain takes all of that
  // cycle.
  enum class Ending : uint8_t { kWithinCycle, kWholeCycle };
  void Transfer(uint64_t words, Ending ending);

  const Operand operand_;
  const uint64_t bandwidth_;
  const Engine& engine_;
  Executor* const port_;
  std::unique_ptr<Chunks> chunks_;
  std::optional<Chunk> next_ = chunks_->Next();
  uint64_t unsent_ = 0;  // The output in the array's half.
  Signal ready_;
  uint64_t words_moved_ = 0;
  SimTime port_free_ = 0;
  uint64_t sent_in_cycle_ = 0;  // The words that the port has moved in the cycle `port_free_`.
  std::optional<CycleRange> port_range_;
};

}  // namespace accelstat
