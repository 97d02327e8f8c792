// The timing of read, write and memcpy.
#pragma once

#include "firmware-sim/equeue/machine.h"

namespace accelstat::equeue {

// What a task returns once the run has failed.
inline Step Halt() { return Step::Await(Signal::Pending(), {}); }

// Whether the buffer still exists for that task, and its memory has that bank. If not, it fails the
// run.
bool CheckBuffer(Machine& machine, const Op& op, const Buffer& buffer, std::optional<uint32_t> bank,
                 const Ticket& task);

// A read or a write under way.
class Access {
 public:
  Access(const Op& op, std::shared_ptr<Buffer> buffer, Object* connection);

  Step Resume(Machine& machine, const Ticket& task);
  // For a deadlock report: the bits that a read is waiting for from its connection.
  std::string Shortfall(const Machine& machine) const;

 private:
  enum class Phase : uint8_t { kConnection, kPort, kTransfer, kDone };

  const Op& op_;
  std::shared_ptr<Buffer> buffer_;
  Object* connection_;
  uint64_t elements_;
  uint64_t bits_;
  SimTime duration_ = 0;
  Phase phase_ = Phase::kConnection;
};

// A null buffer is one beyond the edge of a grid: the copy takes a cycle, and moves nothing.
std::unique_ptr<Task> MakeCopy(Machine& machine, const Issuer& issuer, const Op& op,
                               std::shared_ptr<Buffer> from, std::shared_ptr<Buffer> to,
                               Object* connection);

}  // namespace accelstat::equeue
