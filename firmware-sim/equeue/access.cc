#include "firmware-sim/equeue/access.h"

#include <algorithm>

#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

constexpr uint64_t kDmaElementsPerCycle = 10'485'760;

class CopyTask final : public ProgramTask {
 public:
  CopyTask(Machine& machine, const Issuer& issuer, const Op& op, std::shared_ptr<Buffer> from,
           std::shared_ptr<Buffer> to, Object* connection)
      : ProgramTask(machine, issuer),
        lease_(machine, 3 * sizeof(CopyTask)),
        op_(op),
        from_(std::move(from)),
        to_(std::move(to)),
        connection_(connection) {}

  const Op& issuer() const override { return op_; }
  // A copy that has started never waits.
  std::string Wait(const Signal&) const override { return {}; }

  Step Resume() override {
    if (std::exchange(started_, true)) return Step::Done();
    if (!from_ || !to_) return Step::Busy(1, op_.mnemonic);
    const uint64_t elements = op_.number ? static_cast<uint64_t>(*op_.number)
                                         : std::min(from_->elements(), to_->elements());
    const uint64_t read_bits = elements * from_->alloc.data_bits;
    const uint64_t written_bits = elements * to_->alloc.data_bits;
    if (!CheckBuffer(machine_, op_, *from_, op_.bank, ticket_) ||
        !CheckBuffer(machine_, op_, *to_, op_.to_bank, ticket_) ||
        !machine_.CountBits(op_, read_bits + written_bits)) {
      return Halt();
    }
    const SimTime time = std::max({from_->memory.memory->Read(elements, read_bits),
                                   to_->memory.memory->Write(written_bits),
                                   (elements + kDmaElementsPerCycle - 1) / kDmaElementsPerCycle});
    if (connection_ != nullptr) machine_.Send(*connection_, read_bits);
    if (!machine_.CheckTime(op_, machine_.engine().now() + time)) return Halt();
    return Step::Busy(time, op_.mnemonic);
  }

 private:
  Lease lease_;
  const Op& op_;
  std::shared_ptr<Buffer> from_;
  std::shared_ptr<Buffer> to_;
  Object* connection_;
  bool started_ = false;
};

}  // namespace

bool CheckBuffer(Machine& machine, const Op& op, const Buffer& buffer, std::optional<uint32_t> bank,
                 const Ticket& task) {
  const uint32_t banks = buffer.memory.memory->config().banks;
  if (buffer.dealloc != nullptr && !task.Precedes(buffer.first_refused)) {
    machine.Fail(op, "the buffer from line {} was deallocated at line {}", buffer.alloc.place.line,
                 buffer.dealloc->place.line);
  } else if (bank && *bank >= banks) {
    machine.Fail(op, "{} has no bank {}: its banks are 0 to {}",
                 Quote(machine.PathOf(buffer.memory)), *bank, banks - 1);
  }
  return machine.ok();
}

Access::Access(const Op& op, std::shared_ptr<Buffer> buffer, Object* connection)
    : op_(op),
      buffer_(std::move(buffer)),
      connection_(connection),
      elements_(op.number ? static_cast<uint64_t>(*op.number) : buffer_->elements()),
      bits_(elements_ * buffer_->alloc.data_bits) {}

Step Access::Resume(Machine& machine, const Ticket& task) {
  const SimTime now = machine.engine().now();
  const bool read = op_.kind == OpKind::kRead;
  if (phase_ == Phase::kConnection) {
    std::optional<SimTime> ready = now;
    if (connection_ != nullptr) machine.NoteChange();
    if (connection_ != nullptr && read) ready = connection_->connection->Read(bits_);
    if (!ready) {
      machine.AddSteps(1);
      return Step::Await(connection_->connection->NextWrite(), "connection");
    }
    if (!machine.CountBits(op_, bits_) || !machine.CheckTime(op_, *ready)) return Halt();
    if (connection_ != nullptr && !read) machine.Send(*connection_, bits_);
    phase_ = Phase::kPort;
    if (*ready > now) return Step::Stall(*ready - now, "connection");
  }
  if (phase_ == Phase::kPort) {
    if (!CheckBuffer(machine, op_, *buffer_, op_.bank, task)) return Halt();
    Memory& memory = *buffer_->memory.memory;
    duration_ = read ? memory.Read(elements_, bits_) : memory.Write(bits_);
    // Count the search for a free port against the limit on steps.
    if (duration_ > 0 && !op_.bank) machine.AddSteps(memory.config().ports / 8);
    // It takes the port that has been free longest, which an access that names one can notice.
    if (duration_ > 0 && !op_.bank && machine.program().names_banks) machine.NoteChange();
    const SimTime begin = memory.Reserve(now, duration_, op_.bank);
    if (!machine.CheckTime(op_, begin + duration_)) return Halt();
    phase_ = Phase::kTransfer;
    if (begin > now) return Step::Stall(begin - now, "memory port");
  }
  if (std::exchange(phase_, Phase::kDone) == Phase::kTransfer && duration_ > 0) {
    return Step::Busy(duration_, op_.mnemonic);
  }
  return Step::Done();
}

std::string Access::Shortfall(const Machine& machine) const {
  return fmt::format("{} bits from the connection {}, which holds {}", bits_,
                     Printable(machine.PathOf(*connection_)),
                     connection_->connection->queued_bits());
}

std::unique_ptr<Task> MakeCopy(Machine& machine, const Issuer& issuer, const Op& op,
                               std::shared_ptr<Buffer> from, std::shared_ptr<Buffer> to,
                               Object* connection) {
  return std::make_unique<CopyTask>(machine, issuer, op, std::move(from), std::move(to),
                                    connection);
}

}  // namespace accelstat::equeue
