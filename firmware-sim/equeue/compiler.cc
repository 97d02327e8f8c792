// Turns ops, as the reader hands them over, into routines: names become slots, loops become jumps.
#include <algorithm>

#include "firmware-sim/equeue/reader.h"
#include "firmware-sim/equeue/scopes.h"
#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

class Compiler final : public Reader::Visitor {
 public:
  Compiler(Scanner& in, Program& program) : in_(in), program_(program), scopes_(in) {}

  void Open(const Node& node) override {
    Region region{Begin(node), node.spec->form};
    if (!in_.ok()) return;
    if (node.kind() == OpKind::kFor) {
      OpenLoop(node, region);
    } else {
      OpenRoutine(node, region.op);
    }
    regions_.push_back(std::move(region));
  }

  void Add(Node node) override {
    if (!node.spec->has_body()) return AddPlain(node);
    Region region = std::move(regions_.back());
    regions_.pop_back();
    if (!std::exchange(block_ended_, false)) {
      const bool returns = node.kind() == OpKind::kLaunch;
      scopes_.Add({returns ? OpKind::kReturn : OpKind::kYield, node.place, "yield"});
    }
    if (node.kind() == OpKind::kFor) return CloseLoop(node, region);
    Scopes::Frame body = scopes_.CloseRoutine();
    if (node.spec == &kGraphSpec) {
      program_.routines[0] = std::move(body.routine);
    } else if (node.kind() == OpKind::kLaunch) {
      AddLaunch(node, std::move(region.op), std::move(body));
    } else {
      AddGeneric(node, region.op, body.routine);
    }
  }

 private:
  // An op whose body is being read.
  struct Region {
    Op op;
    Form form;
    std::vector<uint32_t> heads;  // Where its loops are in the routine, outermost first.
    bool forks = false;
  };

  // The op with its operands, but without its attributes and results.
  Op Begin(const Node& node) {
    const OpSpec& spec = *node.spec;
    CheckCount(in_, node, "operands", node.operands.size(),
               std::clamp<size_t>(node.operands.size(), spec.min_operands, spec.max_operands));
    Op op{spec.kind, node.place, spec.mnemonic()};
    op.operands.reserve(node.operands.size());
    for (const Use& use : node.operands) op.operands.push_back(scopes_.Find(use));
    if (!node.results.empty()) op.name = node.results[0].name;
    return op;
  }

  static size_t NamedResults(const Node& node) {
    size_t named = 0;
    for (const Definition& result : node.results) named += result.count;
    return named;
  }

  void NameResults(const Node& node, Slot slot, size_t count) {
    if (!node.results.empty()) CheckCount(in_, node, "results", NamedResults(node), count);
    for (const Definition& result : node.results) {
      scopes_.Define(result, slot);
      slot += result.count;
    }
  }

  // Adds an op with one result, and returns its slot.
  Slot Emit(Op op) {
    op.results = 1;
    const Slot result = op.result = scopes_.NewSlots(1);
    scopes_.Add(std::move(op));
    return result;
  }

  void AddPlain(const Node& node) {
    Op op = Begin(node);
    if (!in_.ok()) return;
    // A view costs nothing and keeps its buffer's size, so it is only another name.
    if (op.kind == OpKind::kView) return NameResults(node, op.operands[0], 1);
    ApplyAttributes(node.attributes, node.type, op, program_, in_);
    if (op.kind == OpKind::kWrite && node.results.size() == 1 && op.operands.size() > 2) {
      return AddSignallingWrite(node, std::move(op));
    }
    if (op.kind == OpKind::kApply && InAffineLoop()) op.number = 0;
    if (op.kind == OpKind::kExtract) FoldIndices(node.operands);
    block_ended_ = op.kind == OpKind::kReturn || op.kind == OpKind::kYield;
    op.results = node.spec->results != OpSpec::kAny
                     ? node.spec->results
                     : static_cast<uint32_t>(std::min(NamedResults(node), kMaxProgramValues + 1));
    op.result = scopes_.NewSlots(op.results);
    NameResults(node, op.result, op.results);
    scopes_.Add(std::move(op));
  }

  // The oldest write takes a start signal first, and gives a signal.
  void AddSignallingWrite(const Node& node, Op write) {
    scopes_.Add({OpKind::kAwait, node.place, write.mnemonic, {write.operands[0]}});
    write.operands.erase(write.operands.begin());
    scopes_.Add(std::move(write));
    NameResults(node, Emit({OpKind::kStart, node.place}), 1);
  }

  // EQueue unrolls affine loops and folds their index arithmetic before it simulates.
  bool InAffineLoop() const {
    return std::any_of(regions_.begin(), regions_.end(), [](const Region& region) {
      return region.form == Form::kAffineFor || region.form == Form::kParallel;
    });
  }

  void FoldIndices(const std::vector<Use>& uses) {
    for (const Use& use : uses) {
      Op* maker = scopes_.MakerOf(use);
      if (maker != nullptr && maker->kind == OpKind::kApply) maker->number = 0;
    }
  }

  void OpenRoutine(const Node& node, const Op& op) {
    const bool graph = node.spec == &kGraphSpec;
    if (graph) {
      program_.routines.emplace_back();
    } else {
      CheckCount(in_, node, "block parameters", node.parameters.size(),
                 op.operands.size() - (op.kind == OpKind::kLaunch ? 2 : 0));
    }
    scopes_.OpenRoutine();
    for (const Definition& parameter : node.parameters) {
      const Slot slot = scopes_.NewSlots(1);
      scopes_.routine().inputs.push_back(slot);
      scopes_.Define(parameter, slot);
      if (graph) AllocateArgument(parameter, slot);
    }
  }

  // A memref that @graph is given is a buffer in the host's memory, which costs no time.
  void AllocateArgument(const Definition& parameter, Slot slot) {
    const std::vector<int64_t> sides = SidesOfType(parameter.type, "memref<");
    const int64_t elements = ProductOfSides(sides);
    const int64_t bits = BitsOfType(parameter.type).value_or(0);
    if (sides.empty() || elements < 1 || elements > kMaxElements) return;
    if (bits < 1 || bits > kMaxDataBits) return;
    Op alloc{OpKind::kAlloc, parameter.place, "argument"};
    alloc.number = elements;
    alloc.data_bits = static_cast<uint32_t>(bits);
    if (!host_memory_) {
      Op memory = alloc;
      memory.kind = OpKind::kCreateMemory;
      memory.name = "arguments";
      memory.type = kHostMemoryType;
      memory.target = static_cast<uint32_t>(program_.memories.size());
      program_.memories.emplace_back();
      host_memory_ = Emit(std::move(memory));
    }
    alloc.operands = {*host_memory_};
    alloc.result = slot;
    scopes_.Add(std::move(alloc));
  }

  void AddLaunch(const Node& node, Op op, Scopes::Frame body) {
    op.operands.insert(op.operands.end(), body.captures.begin(), body.captures.end());
    op.results = static_cast<uint32_t>(1 + body.routine.ops.back().operands.size());
    op.result = scopes_.NewSlots(op.results);
    op.target = static_cast<uint32_t>(program_.routines.size());
    program_.routines.push_back(std::move(body.routine));
    NameResults(node, op.result, op.results);
    scopes_.Add(std::move(op));
  }

  // It reads its inputs whole, computes, and writes its outputs whole.
  void AddGeneric(const Node& node, const Op& op, const Routine& body) {
    Op work = op;
    ApplyAttributes(node.attributes, node.type, work, program_, in_);
    NameResults(node, 0, 0);
    if (!in_.ok()) return;
    const size_t inputs = work.target;
    work.operands.resize(inputs);
    work.number = 0;
    for (const Op& inner : body.ops) {
      if (inner.kind == OpKind::kCompute) {
        ++*work.number;
      } else if (inner.kind != OpKind::kConstant && inner.kind != OpKind::kYield) {
        in_.Fail(inner.place, "the body of linalg.generic may only compute, not {}",
                 inner.mnemonic);
      }
    }
    CheckCount(in_, node, "values to yield", body.ops.back().operands.size(),
               op.operands.size() - inputs);
    for (const Slot input : work.operands) {
      scopes_.Add({OpKind::kRead, op.place, op.mnemonic, {input}});
    }
    scopes_.Add(std::move(work));
    for (size_t i = inputs; i < op.operands.size(); ++i) {
      scopes_.Add({OpKind::kWrite, op.place, op.mnemonic, {op.operands[i], op.operands[i]}});
    }
  }

  Slot Constant(const Node& node, int64_t number) {
    Op op{OpKind::kConstant, node.place, "constant"};
    op.number = number;
    return Emit(std::move(op));
  }

  // `choice` is "max" or "min": which of a map's results counts.
  Slot BoundSlot(const Node& node, const Bound& bound, std::string_view choice) {
    if (bound.number) return Constant(node, *bound.number);
    FoldIndices(bound.operands);
    if (bound.map.maps.empty()) return scopes_.Find(bound.operands[0]);
    Op op{OpKind::kApply, node.place, choice};
    for (const Use& use : bound.operands) op.operands.push_back(scopes_.Find(use));
    ApplyAttributes({{"map", bound.map}}, {}, op, program_, in_);
    op.number = 0;
    return Emit(std::move(op));
  }

  // Only the outermost affine.parallel of a routine waits for what its trips issue.
  bool InParallel() const {
    for (auto outer = regions_.rbegin(); outer->op.kind == OpKind::kFor; ++outer) {
      if (outer->forks) return true;
    }
    return false;
  }

  // Unlike other ops, a loop is added ahead of its body.
  void OpenLoop(const Node& node, Region& region) {
    std::vector<Op> loops;
    if (region.form == Form::kScfFor) {
      CheckCount(in_, node, "block parameters", node.parameters.size(),
                 1 + node.operands.size() - kLoopCarried);
      FoldIndices({node.operands.begin(), node.operands.begin() + kLoopCarried});
      loops.push_back(region.op);
    }
    for (const Range& range : node.ranges) {
      loops.push_back(region.op);
      loops.back().operands = {BoundSlot(node, range.from, "max"), BoundSlot(node, range.to, "min"),
                               Constant(node, range.step)};
    }
    region.forks = region.form == Form::kParallel && !InParallel();
    if (region.forks) scopes_.Add({OpKind::kFork, node.place, region.op.mnemonic});
    if (!in_.ok()) return;
    scopes_.OpenLoop();
    auto parameter = node.parameters.begin();
    for (Op& loop : loops) {
      loop.results = static_cast<uint32_t>(loop.operands.size() - kLoopCarried);
      loop.result = scopes_.NewSlots(loop.operands.size());
      scopes_.Define(*parameter++, loop.result + kLoopIndex);
      for (uint32_t i = 0; i < loop.results; ++i) {
        scopes_.Define(*parameter++, loop.result + kLoopCarried + i);
      }
      region.heads.push_back(static_cast<uint32_t>(scopes_.routine().ops.size()));
      scopes_.Add(std::move(loop));
    }
  }

  void CloseLoop(const Node& node, const Region& region) {
    std::vector<Op>& ops = scopes_.routine().ops;
    const size_t carried = ops[region.heads[0]].results;
    if (const Op& yield = ops.back(); yield.operands.size() != carried) {
      in_.Fail(yield.place, "yield has the wrong number of operands: {}, not {}",
               yield.operands.size(), carried);
    }
    for (auto head = region.heads.rbegin(); head != region.heads.rend(); ++head) {
      if (head != region.heads.rbegin()) scopes_.Add({OpKind::kYield, node.place, "yield"});
      ops.back().target = *head;
      ops[*head].target = static_cast<uint32_t>(ops.size());
    }
    Op& loop = ops[region.heads[0]];
    loop.trips_alike = region.form == Form::kAffineFor && !scopes_.IsUsed(node.parameters[0]);
    scopes_.CloseLoop();
    NameResults(node, loop.result + kLoopCarried, carried);
    if (region.forks) scopes_.Add({OpKind::kJoin, node.place, region.op.mnemonic});
  }

  Scanner& in_;
  Program& program_;
  Scopes scopes_;
  std::vector<Region> regions_;  // The first is @graph.
  std::optional<Slot> host_memory_;
  bool block_ended_ = false;  // By its own return or yield.
};

}  // namespace

absl::StatusOr<Program> CompileText(std::string_view text, std::string_view file) {
  Program program{Printable(file)};
  Scanner in(text, program.file);
  Compiler compiler(in, program);
  Reader(in, compiler).Read();
  ACCEL_TRY(in.status());
  program.bytes = in.charged();
  return program;
}

absl::StatusOr<Program> ParseProgram(std::string_view bytes, std::string_view file) {
  ACCEL_ASSIGN(const std::string text, ProgramText(bytes, file, kMaxProgramBytes));
  return CompileText(text, file);
}

absl::StatusOr<Program> LoadProgram(const std::string& path) {
  std::string text;
  {  // A scope, to free the file's bytes before parsing.
    ACCEL_ASSIGN(const std::string bytes, ReadFile(path, kMaxProgramBytes));
    ACCEL_ASSIGN(text, ProgramText(bytes, path, kMaxProgramBytes));
  }
  return CompileText(text, path);
}

}  // namespace accelstat::equeue
