#include "firmware-sim/equeue/access.h"
#include "firmware-sim/equeue/parts.h"
#include "firmware-sim/equeue/trip_skipper.h"
#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

constexpr size_t kIssuedSignalBytes = 128;  // With the state that it keeps alive.

// The result of an affine.apply, or a loop's bound. It is data if an operand is.
Value ApplyMap(Machine& machine, const Frame& frame, const Op& op) {
  std::vector<int64_t> inputs;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const auto* input = std::get_if<int64_t>(&frame.Operand(op, i));
    if (input == nullptr) return Data();
    inputs.push_back(*input);
  }
  const bool largest = op.mnemonic == "max";
  int64_t chosen = largest ? INT64_MIN : INT64_MAX;
  for (const AffineExpression& expression : machine.program().maps[op.target]->results) {
    machine.AddSteps(expression.terms.size());
    const std::optional<int64_t> result = expression.Evaluate(inputs);
    if (!result) machine.Fail(op, "the map overflows 64 bits, or divides by less than 1");
    chosen = largest ? std::max(chosen, result.value_or(0)) : std::min(chosen, result.value_or(0));
  }
  return chosen;
}

// Runs one routine, op by op.
class RoutineTask final : public ProgramTask {
 public:
  RoutineTask(Machine& machine, const Issuer& issued_by, Object& executor, const Routine& routine,
              const Op& issuer, std::vector<Value> inputs, std::shared_ptr<Results> results)
      : ProgramTask(machine, issued_by),
        routine_(routine),
        issuer_(issuer),
        lease_(machine, 2 * sizeof(RoutineTask) + inputs.size() * sizeof(Value)),
        frame_(machine),
        passing_(std::move(inputs)),
        results_(std::move(results)),
        skipper_(machine, executor),
        issued_lease_(machine, 0) {}

  const Op& issuer() const override { return issuer_; }

  std::string Wait(const Signal& blocker) const override {
    const Op& op = routine_.ops[next_];
    return fmt::format("line {} ({}) for {}", op.place.line, op.mnemonic,
                       access_ ? access_->Shortfall(machine_)
                       : full_ ? "room in the queue of " + Printable(full_->name())
                               : machine_.Describe(blocker));
  }

  Step Resume() override {
    if (!std::exchange(started_, true)) Start();
    while (machine_.ok() && next_ < routine_.ops.size()) {
      if (access_) {
        if (Step step = access_->Resume(machine_, ticket_); step.kind != Step::Kind::kDone)
          return step;
        access_.reset();
        ++next_;
        continue;
      }
      const Op& op = routine_.ops[next_];
      if (!machine_.Spend(op, 1 + op.operands.size())) break;
      // Launches and loops only pass some operands on, so those need not be ready yet.
      const size_t used = op.kind == OpKind::kLaunch  ? 2
                          : op.kind == OpKind::kFor   ? size_t{kLoopCarried}
                          : op.kind == OpKind::kYield ? 0
                                                      : op.operands.size();
      if (Signal late = frame_.Resolve(op, used); !late.raised()) {
        return Step::Await(std::move(late), "launch result");
      }
      if (Step step = Execute(op); step.kind != Step::Kind::kDone) return step;
    }
    return machine_.ok() ? Step::Done() : Halt();
  }

 private:
  // Made on demand, since most tasks issue nothing.
  const Issuer& AsIssuer() {
    if (!as_issuer_) as_issuer_ = std::make_shared<const Ticket>(ticket_);
    return as_issuer_;
  }

  // The frame is made only now, since thousands of tasks may be queued.
  void Start() {
    machine_.AddSteps(routine_.slots);
    lease_.Resize(2 * sizeof(RoutineTask) + (routine_.slots + passing_.size()) * sizeof(Value));
    if (!machine_.CheckMemory(issuer_)) return;
    frame_.Resize(routine_.slots);
    for (size_t i = 0; i < passing_.size(); ++i)
      frame_[routine_.inputs[i]] = std::move(passing_[i]);
  }

  // Done means that the next op can follow at once. An op that awaits is tried again.
  Step Execute(const Op& op) {
    switch (op.kind) {
      case OpKind::kCreateExecutor:
      case OpKind::kCreateMemory:
      case OpKind::kCreateConnection:
        frame_[op.result] = machine_.Create(op);
        break;
      case OpKind::kCreateComponent:
        frame_[op.result] = CreateComponent(machine_, frame_, op);
        break;
      case OpKind::kAddFields:
        AddFields(machine_, frame_, op);
        break;
      case OpKind::kGetField:
        frame_[op.result] = GetField(machine_, frame_, op);
        break;
      case OpKind::kSplat:
        frame_[op.result] = Splat(machine_, frame_, op);
        break;
      case OpKind::kExtract:
        frame_[op.result] = Extract(machine_, frame_, op);
        break;
      case OpKind::kAlloc:
        frame_[op.result] = Alloc(machine_, frame_, op);
        break;
      case OpKind::kDealloc: {
        // The oldest dealloc takes a signal first.
        const auto* start = std::get_if<Signal>(&frame_.Operand(op, 0));
        if (start != nullptr && !start->raised()) return Step::Await(*start, op.mnemonic);
        Dealloc(machine_, frame_, op, start != nullptr ? 1 : 0, AsIssuer());
        break;
      }
      case OpKind::kRead:
      case OpKind::kWrite: {
        const size_t at = op.kind == OpKind::kRead ? 0 : 1;
        if (frame_.IsOffGrid(op, at)) return Work(op, 1, op.mnemonic);
        if (auto buffer = frame_.BufferAt(op, at)) {
          access_.emplace(op, std::move(buffer), frame_.ConnectionFrom(op, at + 1));
        }
        return Step::Done();
      }
      case OpKind::kMemcpy:
      case OpKind::kLaunch:
        return Issue(op);
      case OpKind::kReturn:
        if (results_) results_->values = Operands(op, 0);
        break;
      case OpKind::kStart:
        frame_[op.result] = Signal();
        break;
      case OpKind::kAnd:
      case OpKind::kOr:
        frame_[op.result] = machine_.Combine(op, Signals(op));
        break;
      case OpKind::kAwait:
        for (const Signal& signal : Signals(op)) {
          if (!signal.raised()) return Step::Await(signal, op.mnemonic);
        }
        break;
      case OpKind::kCompute:
        return Work(op, 1, op.name);
      case OpKind::kApply:
        frame_[op.result] = ApplyMap(machine_, frame_, op);
        return Work(op, op.number.value_or(0), op.mnemonic);
      case OpKind::kGeneric:
        return Work(op, GenericCycles(op), op.mnemonic);
      case OpKind::kConstant:
        if (op.number) frame_[op.result] = *op.number;
        break;
      case OpKind::kFor:
        EnterLoop(op);
        return Step::Done();
      case OpKind::kYield:
        return EndTrip(op);
      case OpKind::kFork:
        forked_ = true;
        break;
      case OpKind::kJoin:
        for (; !issued_.empty(); issued_.pop_back()) {
          if (!issued_.back().raised()) return Step::Await(issued_.back(), op.mnemonic);
        }
        forked_ = false;
        break;
      case OpKind::kView:  // Compiled away.
        break;
    }
    ++next_;
    return Step::Done();
  }

  // Ends an op that keeps the executor busy.
  Step Work(const Op& op, SimTime time, std::string_view label) {
    if (!machine_.CheckTime(op, machine_.engine().now() + time)) return Halt();
    ++next_;
    return time == 0 ? Step::Done() : Step::Busy(time, label);
  }

  // EQueue's rule: the body's cycles, times the size of each input's whole allocation.
  SimTime GenericCycles(const Op& op) {
    SimTime cycles = op.number.value_or(0);
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (const auto input = frame_.BufferAt(op, i))
        cycles = CappedProduct(cycles, input->elements());
    }
    return cycles;
  }

  std::vector<Value> Operands(const Op& op, size_t first) const {
    std::vector<Value> values;
    values.reserve(op.operands.size() - first);
    for (size_t i = first; i < op.operands.size(); ++i) values.push_back(frame_.Operand(op, i));
    return values;
  }

  std::vector<Signal> Signals(const Op& op) {
    std::vector<Signal> signals;
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (const Signal* signal = frame_.SignalAt(op, i)) signals.push_back(*signal);
    }
    return signals;
  }

  Step Issue(const Op& op) {
    const bool launch = op.kind == OpKind::kLaunch;
    if (frame_.IsOffGrid(op, launch ? 1 : 3)) {  // It finishes at once.
      machine_.AddSteps(op.results);
      frame_[op.result] = Signal();
      for (uint32_t i = 1; i < op.results; ++i) frame_[op.result + i] = OffGrid();
      ++next_;
      return Step::Done();
    }
    const Signal* start = frame_.SignalAt(op, 0);
    Object* target = frame_.ObjectAt(op, launch ? 1 : 3, OpKind::kCreateExecutor);
    if (start == nullptr || target == nullptr) return Halt();
    Executor& executor = machine_.ExecutorOf(*target);
    full_ = executor.full() ? &executor : nullptr;
    if (full_ != nullptr) return Step::Await(executor.Room(), "full queue");

    const Signal done = machine_.DoneSignal(op, *target);
    std::unique_ptr<Task> task;
    if (launch) {
      std::shared_ptr<Results> results;
      if (op.results > 1) results = std::make_shared<Results>(machine_, done, op.results - 1);
      task = std::make_unique<RoutineTask>(machine_, AsIssuer(), *target,
                                           machine_.program().routines[op.target], op,
                                           Operands(op, 2), results);
      machine_.AddSteps(op.results);
      for (uint32_t i = 1; i < op.results; ++i) frame_[op.result + i] = Promised{results, i - 1};
    } else {
      std::shared_ptr<Buffer> from = frame_.IsOffGrid(op, 1) ? nullptr : frame_.BufferAt(op, 1);
      std::shared_ptr<Buffer> to = frame_.IsOffGrid(op, 2) ? nullptr : frame_.BufferAt(op, 2);
      task = MakeCopy(machine_, AsIssuer(), op, std::move(from), std::move(to),
                      frame_.ConnectionFrom(op, 4));
      if (!machine_.ok()) return Halt();
    }
    executor.Push(std::move(task), *start, done);
    frame_[op.result] = done;
    if (forked_) {
      issued_.push_back(done);
      issued_lease_.Resize(issued_.capacity() * kIssuedSignalBytes);
    }
    ++next_;
    return Step::Done();
  }

  void EnterLoop(const Op& op) {
    const int64_t* begin = frame_.IntegerAt(op, kLoopIndex);
    const int64_t* end = frame_.IntegerAt(op, kLoopEnd);
    const int64_t* step = frame_.IntegerAt(op, kLoopStep);
    if (begin == nullptr || end == nullptr || step == nullptr) return;
    if (*step <= 0) return machine_.Fail(op, "the step is {}, but must be positive", *step);
    for (uint32_t i = 0; i < op.operands.size(); ++i) frame_[op.result + i] = frame_.Operand(op, i);
    next_ = *begin < *end ? next_ + 1 : op.target;
    if (*begin < *end && MaySkip(op)) skipper_.Enter();
  }

  // A trace shows every trip.
  bool MaySkip(const Op& loop) const { return loop.trips_alike && !machine_.tracing(); }

  Step EndTrip(const Op& op) {
    const Slot loop = routine_.ops[op.target].result;
    // Go through a copy, since the carried values may swap places.
    passing_.clear();
    for (const Slot slot : op.operands) passing_.push_back(frame_[slot]);
    for (uint32_t i = 0; i < passing_.size(); ++i) {
      frame_[loop + kLoopCarried + i] = std::move(passing_[i]);
    }
    auto& index = std::get<int64_t>(frame_[loop + kLoopIndex]);
    const int64_t end = std::get<int64_t>(frame_[loop + kLoopEnd]);
    const int64_t step = std::get<int64_t>(frame_[loop + kLoopStep]);
    const bool again = !__builtin_add_overflow(index, step, &index) && index < end;
    std::optional<SimTime> skipped;
    if (const Op& head = routine_.ops[op.target]; MaySkip(head)) {
      const uint64_t span = static_cast<uint64_t>(end) - static_cast<uint64_t>(index);
      if (again) skipped = skipper_.EndTrip(head, (span - 1) / static_cast<uint64_t>(step) + 1);
      if (!again || skipped) skipper_.Leave();
    }
    next_ = (again && !skipped ? op.target : next_) + 1;
    return skipped > 0 ? Step::Stall(*skipped, op.mnemonic) : Step::Done();
  }

  const Routine& routine_;
  const Op& issuer_;
  Issuer as_issuer_;
  Lease lease_;
  Frame frame_;
  std::vector<Value> passing_;  // On their way into the frame.
  std::shared_ptr<Results> results_;
  TripSkipper skipper_;
  std::vector<Signal> issued_;  // By the affine.parallel that is under way.
  Lease issued_lease_;
  bool forked_ = false;
  std::optional<Access> access_;
  const Executor* full_ = nullptr;
  uint32_t next_ = 0;
  bool started_ = false;
};

}  // namespace

absl::StatusOr<Report> RunProgram(const Program& program, const RunOptions& options) {
  Machine machine(program, options);
  Object& host = machine.host();
  machine.ExecutorOf(host).Push(std::make_unique<RoutineTask>(
      machine, nullptr, host, program.routines[0], host.op, std::vector<Value>(), nullptr));
  return machine.Run();
}

}  // namespace accelstat::equeue
