// Stage 2: the generic's loops, merged into the three sides of a product and tiled by the array.
#include "firmware-sim/equeue/lowering/builder.h"
#include "firmware-sim/equeue/lowering/passes.h"

namespace accelstat::equeue {

namespace {

// The generic's body, with a read for each of its parameters and a write for what it yields.
Block WordByWord(Builder& build, Node& generic, const Product& product) {
  Block block;
  for (const Operand operand : kOperands) {
    const Definition& word = generic.parameters[operand];
    build
        .Add(block, "equeue.read", {generic.operands[operand]},
             fmt::format("({}) -> {}", product.operand_types[operand], word.type),
             {{"size", build.Elements(1)}})
        .results = {{word.name}};
  }
  const Use result = generic.body.back().operands[0];
  std::move(generic.body.begin(), generic.body.end() - 1, std::back_inserter(block));
  build.Write(block, result, generic.parameters[kOfmap].type, generic.operands[kOfmap],
              product.operand_types[kOfmap]);
  return block;
}

// A name in the generic's body may hide one of its buffers, which the body is about to use.
absl::Status CheckNothingHidden(const Module& module, const Node& generic) {
  std::vector<Definition> inner = generic.parameters;
  for (const Node& op : generic.body)
    inner.insert(inner.end(), op.results.begin(), op.results.end());
  for (const Definition& value : inner) {
    for (const Use& buffer : generic.operands) {
      if (value.name != buffer.name) continue;
      return ErrorAt(module, generic, fmt::format("{} is defined again in the body", value.name));
    }
  }
  return absl::OkStatus();
}

// As in EQueue, the last tile is not shortened.
Node Tile(Builder& build, const Mapping& side, Block work) {
  const ArrayShape& array = side.array;
  const auto wrap = [&](std::string_view index, uint64_t end, uint64_t step,
                        std::string_view role) {
    work = build.For(build.NewName(index), end, step, role, std::move(work));
  };
  wrap("row", std::min(side.over_rows, array.rows), 1, "rows");
  wrap("column", std::min(side.over_columns, array.columns), 1, "columns");
  wrap("step", side.in_time, 1, "time");
  wrap("first_row", side.over_rows, array.rows, "row folds");
  wrap("first_column", side.over_columns, array.columns, "column folds");
  if (side.repeats > 1) wrap("group", side.repeats, 1, "groups");
  return std::move(work[0]);
}

}  // namespace

absl::Status TileGenerics(Module& module, const ArrayShape& array) {
  Builder build(module);
  return Origins::Walk(module, [&](Node& node, const Origins& origins) {
    if (node.kind() != OpKind::kGeneric) return absl::OkStatus();
    ACCEL_ASSIGN(const Product product, ProductOf(module, node, origins));
    ACCEL_TRY(CheckNothingHidden(module, node));
    node = Tile(build, Mapping(array, product.layer), WordByWord(build, node, product));
    return absl::OkStatus();
  });
}

}  // namespace accelstat::equeue
