#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <variant>

#include "firmware-sim/equeue/run.h"

namespace accelstat::equeue {

class Machine;
struct Object;

// A count, or just over kMaxTotal if it would be more.
inline uint64_t CappedProduct(uint64_t a, uint64_t b) {
  return b != 0 && a > kMaxTotal / b ? kMaxTotal + 1 : a * b;
}

// A task's place in the order in which all tasks were issued, and that of its issuer.
struct Ticket;
using Issuer = std::shared_ptr<const Ticket>;
struct Ticket {
  uint64_t number = 0;
  Issuer issuer;

  // Whether this task, or one that led to it, was issued before `other` and by the same task.
  bool Precedes(const Ticket& other) const {
    if (issuer == other.issuer) return number < other.number;
    return issuer && issuer->Precedes(other);
  }
};

// Counts bytes against the limit on live memory, for as long as it exists.
class Lease {
 public:
  Lease(Machine& machine, size_t bytes) : machine_(machine) { Resize(bytes); }
  Lease(const Lease&) = delete;
  ~Lease() { Resize(0); }
  void Resize(size_t bytes);

 private:
  Machine& machine_;
  size_t bytes_ = 0;
};

struct Buffer {
  Buffer(Machine& machine, Object& memory, const Op& alloc)
      : lease(machine, 2 * sizeof(Buffer)), memory(memory), alloc(alloc) {}
  uint64_t elements() const { return static_cast<uint64_t>(alloc.number.value_or(0)); }
  uint64_t bits() const { return elements() * alloc.data_bits; }

  Lease lease;
  Object& memory;
  const Op& alloc;
  const Op* dealloc = nullptr;
  Ticket first_refused;  // Tasks that the deallocating one issued earlier may still use it.
};

struct Results;
// One result of a launch, which may not have returned yet.
struct Promised {
  std::shared_ptr<Results> results;
  uint32_t index;
};
struct Data {};     // A data value. Only time is simulated, so it has no contents.
struct OffGrid {};  // An element beyond the edge of a grid, or a part of one.
using Value =
    std::variant<Data, OffGrid, int64_t, Signal, Object*, std::shared_ptr<Buffer>, Promised>;

struct Results {
  Results(Machine& machine, Signal done, size_t count)
      : lease(machine, 2 * sizeof(Results) + count * sizeof(Value)), done(std::move(done)) {}

  Lease lease;
  Signal done;
  std::vector<Value> values;  // None of them is Promised.
};

// What an executor or a memory has done.
struct Tally {
  uint64_t tasks = 0;
  uint64_t busy = 0;
  uint64_t stalled = 0;
  uint64_t read_bits = 0;
  uint64_t written_bits = 0;
};
inline constexpr uint64_t Tally::*kTallyCounts[] = {&Tally::tasks, &Tally::busy, &Tally::stalled,
                                                    &Tally::read_bits, &Tally::written_bits};

// An executor, a memory, a connection, a component or a grid. It lasts to the end of the run.
struct Object {
  Object(Machine& machine, const Op& op, uint32_t id) : lease(machine, 0), op(op), id(id) {}
  // With what it did in skipped trips.
  Tally tally() const;

  Lease lease;
  const Op& op;
  uint32_t id;
  const Object* parent = nullptr;  // The first component that it was put in, and as what.
  std::string_view field;
  uint32_t cell = 0;                 // Its place, if the parent is a grid.
  bool listed_only_if_used = false;  // The pattern of a grid, or the memory of @graph's arguments.
  std::string track;
  Tally skipped;

  std::unique_ptr<Executor> executor;  // Made at its first task, when it usually has a name.
  std::unique_ptr<Memory> memory;
  std::unique_ptr<Connection> connection;
  std::map<std::string_view, Value> fields;
  std::vector<Object*> cells;  // Of a grid, row by row.
};

// A task that can say where it is held up.
class ProgramTask : public Task {
 public:
  ProgramTask(Machine& machine, const Issuer& issuer);
  ~ProgramTask() override;

  // The launch or memcpy that queued it.
  virtual const Op& issuer() const = 0;
  // Such as "line 7 for room in the queue of dma". Only asked while it awaits `blocker`.
  virtual std::string Wait(const Signal& blocker) const = 0;

 protected:
  Machine& machine_;
  const Ticket ticket_;
};

// The state of one run: the hardware that the program has made, and its use of the limits. The
// program and the options must outlive it.
class Machine {
 public:
  // Counts over the whole run.
  struct Ledger {
    uint64_t ops = 0;
    uint64_t steps = 0;    // The simulator's own work, so without skipped trips.
    uint64_t bits = 0;     // Allocated and moved.
    uint64_t tasks = 0;    // Queued or running now.
    uint64_t changes = 0;  // To anything that a later op can see.
  };

  Machine(const Program& program, const RunOptions& options);

  const Program& program() const { return program_; }
  Engine& engine() { return engine_; }
  Object& host() { return objects_.front(); }
  std::deque<Object>& objects() { return objects_; }
  const Ledger& ledger() const { return ledger_; }
  bool tracing() const { return options_.timeline != nullptr; }
  // Whether nothing will happen unless the task that is running causes it.
  bool AtRest() { return engine_.NextEvent() == kForever; }
  void NoteChange() { ++ledger_.changes; }
  Ticket NewTicket(const Issuer& issuer) { return {++last_ticket_, issuer}; }
  // Runs what has been queued.
  absl::StatusOr<Report> Run();

  // The first error is kept, and ends the run.
  template <typename... Args>
  void Fail(const Op& op, fmt::format_string<Args...> format, Args&&... args) {
    FailWith(op, fmt::format(format, std::forward<Args>(args)...));
  }
  bool ok() const { return status_.ok(); }
  // Counts one op, and checks the budgets.
  bool Spend(const Op& op, uint64_t steps);
  bool CheckMemory(const Op& op);
  void AddSteps(uint64_t steps) { ledger_.steps += steps; }
  // Checks that no total can overflow.
  bool CountBits(const Op& op, uint64_t bits);
  bool CountOps(const Op& op, uint64_t ops);
  bool CheckTime(const Op& op, SimTime time);

  Object* Create(const Op& op);
  void SetField(Object& component, std::string_view name, const Value& value);
  void AddCell(Object& grid, Object& cell);
  Executor& ExecutorOf(Object& object);
  void Send(Object& connection, uint64_t bits);
  // After an alloc or a dealloc.
  void NoteUse(Object& memory);
  Signal DoneSignal(const Op& op, const Object& executor);
  Signal Combine(const Op& op, std::span<const Signal> inputs);

  // Such as "tile.core" or "pes[0,1].mem".
  std::string PathOf(const Object& object) const;
  // Such as "the launch at line 4 on tile.core".
  std::string Describe(const Signal& signal) const;

 private:
  friend class Lease;
  friend class ProgramTask;
  using NameCounts = std::unordered_map<std::string, uint32_t>;

  std::string UniqueName(const Object& object, NameCounts& seen) const;
  void FailWith(const Op& op, const std::string& message);
  absl::Status CheckDeadlock() const;
  Report MakeReport() const;

  const Program& program_;
  const RunOptions& options_;
  size_t max_live_bytes_;
  size_t live_bytes_ = 0;  // Declared before every Lease, so that it outlives them.
  Ledger ledger_;
  uint64_t last_ticket_ = 0;
  absl::Status status_;
  Engine engine_;
  Op host_op_;
  std::deque<Object> objects_;
  NameCounts tracks_;
  // Inputs of control_and and control_or, which hold on to their outputs until they are raised.
  std::vector<Signal> links_;
  size_t sweep_links_at_ = 0;
  Lease links_lease_{*this, 0};
};

inline void Lease::Resize(size_t bytes) {
  machine_.live_bytes_ += bytes - std::exchange(bytes_, bytes);
}

}  // namespace accelstat::equeue
