#include "firmware-sim/equeue/machine.h"

#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

// What these take on the heap, rounded up.
constexpr size_t kObjectBytes = 720;
constexpr size_t kQueueBytes = 768;  // Of an executor or a connection.
constexpr size_t kNameCopies = 2;    // One to show, and one in the index of names.
constexpr size_t kFieldBytes = 96;
constexpr size_t kBurstBytes = 32;
constexpr size_t kLinkBytes = 160;

constexpr uint64_t kOpsPerProgress = 1 << 14;
constexpr size_t kMaxWaitsShown = 20;

// A signal's origin: the executor, the line and the kind of op.
constexpr int kExecutorShift = 40;
constexpr int kLineShift = 8;

uint64_t Origin(const Op& op, uint64_t executor = 0) {
  return executor << kExecutorShift | uint64_t{op.place.line} << kLineShift |
         static_cast<uint8_t>(op.kind);
}

// Such as "[0,1]".
std::string CellName(int64_t cell, const std::vector<int64_t>& sides) {
  std::string name = "]";
  for (size_t i = sides.size(); i-- > 0; cell /= sides[i]) {
    name.insert(0, fmt::format("{}{}", i == 0 ? '[' : ',', cell % sides[i]));
  }
  return name;
}

}  // namespace

Tally Object::tally() const {
  Tally total = skipped;
  if (executor) {
    total.tasks += executor->stats().tasks;
    total.busy += executor->stats().busy;
    total.stalled += executor->stats().stalled;
  } else if (memory) {
    total.read_bits += memory->stats().read_bits;
    total.written_bits += memory->stats().written_bits;
  }
  return total;
}

ProgramTask::ProgramTask(Machine& machine, const Issuer& issuer)
    : machine_(machine), ticket_(machine.NewTicket(issuer)) {
  ++machine_.ledger_.tasks;
}

ProgramTask::~ProgramTask() { --machine_.ledger_.tasks; }

Machine::Machine(const Program& program, const RunOptions& options)
    : program_(program),
      options_(options),
      max_live_bytes_(std::min(options.max_live_bytes, kMaxSimulatorBytes - program.bytes)) {
  host_op_.kind = OpKind::kCreateExecutor;
  host_op_.name = host_op_.type = "host";
  objects_.emplace_back(*this, host_op_, 0);
}

void Machine::FailWith(const Op& op, const std::string& message) {
  if (!ok()) return;
  status_ = Invalid("{}:{}:{}: cycle {}: {}", program_.file, op.place.line, op.place.column,
                    engine_.now(), message);
}

bool Machine::Spend(const Op& op, uint64_t steps) {
  ledger_.steps += steps;
  if (ledger_.steps > options_.max_steps) {
    Fail(op, "more than the limit of {} steps; shorten the loops", options_.max_steps);
  }
  if (++ledger_.ops % kOpsPerProgress == 0 && options_.progress)
    options_.progress(engine_.now(), ledger_.ops);
  return CheckMemory(op);
}

bool Machine::CheckMemory(const Op& op) {
  if (live_bytes_ > max_live_bytes_) {
    Fail(op,
         "parts, tasks, signals, buffers and data under way need more than the limit of {} bytes; "
         "await earlier work before issuing more",
         max_live_bytes_);
  }
  return ok();
}

bool Machine::CountBits(const Op& op, uint64_t bits) {
  ledger_.bits += bits;
  if (ledger_.bits > kMaxTotal) Fail(op, "more than the limit of 2^62 bits allocated and moved");
  return ok();
}

bool Machine::CountOps(const Op& op, uint64_t ops) {
  ledger_.ops += ops;
  if (ledger_.ops > kMaxTotal) Fail(op, "more than the limit of 2^62 ops run");
  return ok();
}

bool Machine::CheckTime(const Op& op, SimTime time) {
  if (time > kMaxTotal) Fail(op, "it would end after the limit of 2^62 cycles");
  return ok();
}

Object* Machine::Create(const Op& op) {
  if (objects_.size() > options_.max_objects) {
    Fail(op, "more than the limit of {} executors, memories, connections and components",
         options_.max_objects);
  }
  Object& object = objects_.emplace_back(*this, op, static_cast<uint32_t>(objects_.size()));
  object.listed_only_if_used = op.kind == OpKind::kCreateMemory && op.type == kHostMemoryType;
  NoteChange();
  // An object lasts to the end of the run, so what its names take is never given back.
  live_bytes_ += kNameCopies * (op.name.size() + op.type.size());
  size_t bytes = kObjectBytes;
  if (op.kind == OpKind::kCreateMemory) {
    object.memory = std::make_unique<Memory>(program_.memories[op.target]);
    bytes += object.memory->config().ports * sizeof(SimTime);
  } else if (op.kind == OpKind::kCreateConnection) {
    object.connection = std::make_unique<Connection>(engine_, op.number.value_or(1));
    live_bytes_ += kQueueBytes;
  }
  object.lease.Resize(bytes);
  return &object;
}

void Machine::SetField(Object& component, std::string_view name, const Value& value) {
  NoteChange();
  component.fields[name] = value;
  component.lease.Resize(kObjectBytes + component.fields.size() * kFieldBytes);
  Object* const* child = std::get_if<Object*>(&value);
  if (child == nullptr || (*child)->parent != nullptr || *child == &component) return;
  (*child)->parent = &component;
  (*child)->field = name;
  live_bytes_ += kNameCopies * (name.size() + kMaxNameBytes);
}

void Machine::AddCell(Object& grid, Object& cell) {
  cell.parent = &grid;
  cell.cell = static_cast<uint32_t>(grid.cells.size());
  grid.cells.push_back(&cell);
  live_bytes_ += kNameCopies * kMaxNameBytes;
}

std::string Machine::PathOf(const Object& object) const {
  std::string path;
  // Components can contain each other, so the length limit ends a cycle.
  for (const Object* part = &object; part && path.size() < kMaxNameBytes; part = part->parent) {
    const Op& op = part->op;
    const Object* parent = part->parent;
    std::string name(parent != nullptr ? part->field : op.name);
    if (parent != nullptr && parent->op.kind == OpKind::kSplat) {
      name = CellName(part->cell, program_.grids[parent->op.target]);
    }
    if (name.empty()) name = fmt::format("line{}", op.place.line);
    path = fmt::format("{}{}{}", name, path.empty() || path[0] == '[' ? "" : ".", path);
  }
  return path;
}

std::string Machine::UniqueName(const Object& object, NameCounts& seen) const {
  const std::string path = PathOf(object);
  const uint32_t count = ++seen[path];
  return count == 1 ? path : fmt::format("{} ({})", path, count);
}

Executor& Machine::ExecutorOf(Object& object) {
  if (!object.executor) {
    object.executor =
        std::make_unique<Executor>(engine_, UniqueName(object, tracks_), options_.timeline);
    live_bytes_ += kQueueBytes + kNameCopies * object.executor->name().size();
  }
  return *object.executor;
}

void Machine::Send(Object& connection, uint64_t bits) {
  NoteChange();
  connection.connection->Write(bits);
  connection.lease.Resize(kObjectBytes + connection.connection->bursts() * kBurstBytes);
}

void Machine::NoteUse(Object& memory) {
  NoteChange();
  if (!tracing() || memory.op.type == kHostMemoryType) return;
  if (memory.track.empty()) memory.track = UniqueName(memory, tracks_) + " bytes";
  options_.timeline->Level(memory.track, engine_.now(), (memory.memory->stats().used_bits + 7) / 8);
}

Signal Machine::DoneSignal(const Op& op, const Object& executor) {
  return Signal::Pending(Origin(op, executor.id));
}

Signal Machine::Combine(const Op& op, std::span<const Signal> inputs) {
  Signal output = op.kind == OpKind::kAnd ? Signal::AllOf(inputs, Origin(op))
                                          : Signal::AnyOf(inputs, Origin(op));
  if (output.raised()) return output;
  links_.insert(links_.end(), inputs.begin(), inputs.end());
  if (links_.size() >= sweep_links_at_) {
    std::erase_if(links_, [](const Signal& input) { return input.raised(); });
    sweep_links_at_ = 2 * links_.size();
  }
  links_lease_.Resize(links_.size() * kLinkBytes);
  return output;
}

std::string Machine::Describe(const Signal& signal) const {
  const uint64_t origin = signal.origin();
  const auto kind = static_cast<OpKind>(origin & 0xff);
  const auto line = static_cast<uint32_t>(origin >> kLineShift);
  if (kind == OpKind::kAnd || kind == OpKind::kOr) {
    return fmt::format("the control_{} at line {}", kind == OpKind::kAnd ? "and" : "or", line);
  }
  return fmt::format("the {} at line {} on {}", kind == OpKind::kLaunch ? "launch" : "memcpy", line,
                     Printable(objects_[origin >> kExecutorShift].executor->name()));
}

absl::Status Machine::CheckDeadlock() const {
  std::string waits;
  size_t count = 0;
  for (const Object& object : objects_) {
    const Executor* executor = object.executor.get();
    if (executor == nullptr || executor->idle() || ++count > kMaxWaitsShown) continue;
    const auto& task = static_cast<const ProgramTask&>(*executor->current());
    waits += fmt::format("\n  {} waits ", Printable(executor->name()));
    waits += executor->running()
                 ? "at " + task.Wait(executor->blocker())
                 : fmt::format("to start the {} at line {}, for {}", task.issuer().mnemonic,
                               task.issuer().place.line, Describe(executor->blocker()));
  }
  if (count == 0) return absl::OkStatus();
  if (count > kMaxWaitsShown) waits += fmt::format("\n  and {} more", count - kMaxWaitsShown);
  return Error(absl::StatusCode::kFailedPrecondition, "{}: deadlock at cycle {}:{}", program_.file,
               engine_.now(), waits);
}

Report Machine::MakeReport() const {
  Report report{engine_.now(), ledger_.ops};
  NameCounts seen;
  for (const Object& object : objects_) {
    if (object.op.kind == OpKind::kCreateComponent || object.op.kind == OpKind::kSplat) continue;
    const Tally tally = object.tally();
    const bool used = tally.tasks > 0 || tally.read_bits > 0 || tally.written_bits > 0 ||
                      (object.connection && object.connection->stats().written_bits > 0);
    if (object.listed_only_if_used && !used) continue;
    const std::string name = UniqueName(object, seen);
    const std::string& type = object.op.type;
    if (const auto& memory = object.memory) {
      const Memory::Stats stats{tally.read_bits, tally.written_bits, memory->stats().used_bits,
                                memory->stats().peak_bits};
      report.memories.push_back(
          {name, type, stats, memory->config().capacity_bits, object.op.data_bits});
    } else if (const auto& link = object.connection) {
      report.connections.push_back({name, type, link->stats(), link->bandwidth()});
    } else {
      report.executors.push_back({name, type, {tally.tasks, tally.busy, tally.stalled}});
    }
  }
  return report;
}

absl::StatusOr<Report> Machine::Run() {
  while (ok() && !engine_.Run(kForever, 1)) {
  }
  ACCEL_TRY(status_);
  ACCEL_TRY(CheckDeadlock());
  return MakeReport();
}

}  // namespace accelstat::equeue
