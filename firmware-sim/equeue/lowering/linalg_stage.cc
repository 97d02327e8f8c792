// Stage 1 leaves the work as it is, and makes the machine fit it.
#include <absl/strings/str_replace.h>

#include "firmware-sim/equeue/lowering/builder.h"
#include "firmware-sim/equeue/lowering/passes.h"

namespace accelstat::equeue {

namespace {

constexpr int64_t kRegisterWords = std::size(kOperands);
constexpr size_t kLoweredDepth = 6;  // The most blocks that a generic becomes.

absl::Status CheckLowerable(Module& module) {
  size_t generics = 0;
  ACCEL_TRY(Origins::Walk(module, [&](Node& node, const Origins& origins) {
    if (node.attributes.contains("role")) {
      return ErrorAt(module, node, "this loop is already lowered; start from the linalg stage");
    }
    if (node.kind() != OpKind::kGeneric) return absl::OkStatus();
    if (++generics > kMaxLoweredGenerics) {
      return ErrorAt(module, node,
                     fmt::format("more than the limit of {} linalg.generic", kMaxLoweredGenerics));
    }
    if (origins.depth() + kLoweredDepth > kMaxNesting) {
      return ErrorAt(module, node,
                     fmt::format("its loops would nest more than {} deep", kMaxNesting));
    }
    return ProductOf(module, node, origins).status();
  }));
  if (generics > 0) return absl::OkStatus();
  return Invalid("{}: has no linalg.generic to lower; `accelctl sim` runs it as it is",
                 module.file);
}

void AddPeArray(Module& module, Builder& build, const std::string& type) {
  Block parts;
  const Use proc = build.Compute(parts, "pe_proc", "equeue.create_proc", {}, "() -> i32",
                                 {{"type", Builder::Text("AIEngine")}});
  const Use mem = build.Compute(parts, "pe_mem", "equeue.create_mem", {}, "() -> i32",
                                {{"data_bit", build.Integer(32)},
                                 {"shape", build.Elements(kRegisterWords)},
                                 {"type", Builder::Text("RegisterFile")}});
  const Use dma = build.Compute(parts, "pe_dma", "equeue.create_dma", {}, "() -> i32");
  const Use pe =
      build.Compute(parts, "pe_pattern", "equeue.create_comp_field", {proc, mem, dma},
                    "(i32, i32, i32) -> i32", {{"names", Builder::Text("proc mem dma ")}});
  build.Compute(parts, "pe_array", "splat", {pe}, type);
  module.graph.body.insert(module.graph.body.begin(), parts.begin(), parts.end());
}

// The grid's type is also in the types of the ops that pass it on.
void ResizeGrid(Module& module, Node& splat, const std::string& type) {
  const std::string old_type(splat.type.substr(splat.type.rfind("vector<")));
  Origins::Walk(module, [&](Node& node, const Origins&) {
    if (node.kind() != OpKind::kSplat && node.type.find(old_type) != std::string_view::npos) {
      node.type = module.Keep(absl::StrReplaceAll(std::string(node.type), {{old_type, type}}));
    }
    return absl::OkStatus();
  }).IgnoreError();
  splat.generic = false;
  splat.type = module.Keep(type);
}

void Enlarge(Builder& build, Node& memory, int64_t words) {
  if (memory.attribute("shape").number < words) memory.attributes["shape"] = build.Elements(words);
}

// EQueue never checks a memory's size, so the authors' programs keep one size for every layer.
absl::Status EnlargeMemories(Module& module, Builder& build) {
  std::map<const Node*, int64_t> bits;
  return Origins::Walk(module, [&](Node& node, const Origins& origins) {
    if (node.kind() != OpKind::kAlloc) return absl::OkStatus();
    const Origin memory = origins.Of(node.operands[0]);
    if (!memory.Is(OpKind::kCreateMemory)) return absl::OkStatus();
    bits[memory.op] += node.attribute("shape").number.value_or(0) * DataBitsOf(node);
    const auto words = static_cast<int64_t>(CeilDiv(bits[memory.op], DataBitsOf(*memory.op)));
    if (words > kMaxElements) {
      return ErrorAt(module, node, "the buffers need more than the limit of 2^40 words");
    }
    Enlarge(build, *memory.op, words);
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<PeArray> FindPeArray(Module& module) {
  std::optional<PeArray> found;
  const Node* next_in_graph = module.graph.body.data();
  Origins::Walk(module, [&](Node& node, const Origins& origins) {
    if (found || node.kind() == OpKind::kGeneric || Nest::StartsAt(node)) {
      return absl::CancelledError();
    }
    if (&node != next_in_graph) return absl::OkStatus();
    ++next_in_graph;
    if (node.kind() != OpKind::kSplat || node.results.empty()) return absl::OkStatus();
    const Origin pe = origins.Of(node.operands[0]);
    const Origin registers = origins.Field(pe, "mem");
    if (registers.Is(OpKind::kCreateMemory) &&
        origins.Field(pe, "proc").Is(OpKind::kCreateExecutor) &&
        origins.Field(pe, "dma").Is(OpKind::kCreateExecutor)) {
      found = {&node, registers.op};
    }
    return absl::OkStatus();
  }).IgnoreError();
  if (found) return *found;
  return Invalid("{}: has no grid of PEs", module.file);
}

std::optional<ArrayShape> ArrayOfModule(Module& module) {
  const absl::StatusOr<PeArray> pes = FindPeArray(module);
  if (!pes.ok()) return std::nullopt;
  const std::vector<int64_t> sides = SidesOfType(pes->splat->type, "vector<");
  if (sides.size() > 2) return std::nullopt;
  return ArrayShape{static_cast<uint64_t>(sides[0]),
                    static_cast<uint64_t>(sides.size() == 2 ? sides[1] : 1)};
}

absl::Status FitMachine(Module& module, const ArrayShape& array) {
  if (array.rows > kMaxLoweredPes / array.columns) {
    return Invalid("a {}x{} array has more than the limit of {} PEs for lowering", array.rows,
                   array.columns, kMaxLoweredPes);
  }
  ACCEL_TRY(CheckLowerable(module));
  Builder build(module);
  const std::string type = fmt::format("vector<{}x{}xi32>", array.rows, array.columns);
  if (const absl::StatusOr<PeArray> pes = FindPeArray(module); pes.ok()) {
    ResizeGrid(module, *pes->splat, type);
    Enlarge(build, *pes->registers, kRegisterWords);
  } else {
    AddPeArray(module, build, type);
  }
  return EnlargeMemories(module, build);
}

}  // namespace accelstat::equeue
