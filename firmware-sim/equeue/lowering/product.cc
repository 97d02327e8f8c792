// Reads a linalg.generic as a matrix product, from which operands each of its loops moves through.
#include <fmt/ranges.h>

#include "firmware-sim/equeue/lowering/passes.h"

namespace accelstat::equeue {

namespace {

struct GenericLoop {
  std::optional<int64_t> trips;
  size_t set_by = 0;  // The operand whose shape gave `trips`.
  PerOperand<bool> moves = {};
};

// Printed types are unreliable, so a type is used only where nothing else gives the shape.
std::vector<int64_t> ShapeOf(const Origin& buffer) {
  if (buffer.Is(OpKind::kAlloc)) return buffer.op->attribute("shape").sides;
  if (!buffer.Is(OpKind::kView)) return SidesOfType(buffer.type, "memref<");
  if (buffer.op->spec->form == Form::kSubview) return buffer.op->attribute("sizes").sides;
  return SidesOfType(buffer.op->type, "memref<");
}

// Catches a program in which only the input's size was edited.
absl::Status CheckView(const Origin& buffer, const Origins& origins) {
  if (!buffer.Is(OpKind::kView) || buffer.op->spec->form != Form::kSubview) return absl::OkStatus();
  const std::vector<int64_t> part = ShapeOf(buffer),
                             whole = ShapeOf(origins.Of(buffer.op->operands[0]));
  if (part.size() != whole.size() || std::ranges::equal(part, whole, std::less_equal()))
    return absl::OkStatus();
  return Invalid("the subview on line {} is {}, but its buffer is only {}", buffer.op->place.line,
                 fmt::join(part, "x"), fmt::join(whole, "x"));
}

absl::Status NoteOperand(size_t operand, const AffineMap& map, const std::vector<int64_t>& shape,
                         std::vector<GenericLoop>& loops) {
  if (map.dimensions != loops.size() || map.symbols != 0) {
    return Invalid("its indexing maps must have the same dimensions, and no symbols");
  }
  if (shape.empty()) return Invalid("cannot tell the shape of operand {}", operand + 1);
  if (shape.size() != map.results.size()) {
    return Invalid("operand {} has {} sides, but its map has {} results", operand + 1, shape.size(),
                   map.results.size());
  }
  for (size_t side = 0; side < shape.size(); ++side) {
    const std::vector<AffineExpression::Term>& terms = map.results[side].terms;
    for (const AffineExpression::Term& term : terms) {
      if (term.kind != AffineExpression::Kind::kInput) continue;
      GenericLoop& loop = loops[term.value];
      loop.moves[operand] = true;
      if (terms.size() > 1) continue;
      if (loop.trips && *loop.trips != shape[side]) {
        return Invalid(
            "loop d{} has {} trips by the shape of operand {}, but {} by that of operand {}",
            term.value, *loop.trips, loop.set_by + 1, shape[side], operand + 1);
      }
      loop.trips = shape[side];
      loop.set_by = operand;
    }
  }
  return absl::OkStatus();
}

// The side of the product that a loop is part of.
uint64_t& SideOf(const GenericLoop& loop, Layer& layer) {
  if (!loop.moves[kOfmap]) return layer.k;
  if (!loop.moves[kFilter]) return layer.m;
  return loop.moves[kIfmap] ? layer.repeats : layer.n;
}

absl::StatusOr<Layer> LayerOf(const Node& generic, const Origins& origins) {
  const auto& maps = generic.attribute("indexing_maps").maps;
  if (generic.operands.size() != 3 || generic.attribute("args_in").number != 2 ||
      maps.size() != 3) {
    return Invalid("it needs two inputs, one output, and an indexing map for each");
  }
  std::vector<GenericLoop> loops(maps[0]->dimensions);
  for (const Operand operand : kOperands) {
    const Origin buffer = origins.Of(generic.operands[operand]);
    ACCEL_TRY(CheckView(buffer, origins));
    ACCEL_TRY(NoteOperand(operand, *maps[operand], ShapeOf(buffer), loops));
  }
  Layer layer{.m = 1, .n = 1, .k = 1};
  int64_t macs = 1;
  for (size_t i = 0; i < loops.size(); ++i) {
    const int64_t trips = loops[i].trips.value_or(0);
    if (trips < 1) return Invalid("no side of an operand gives loop d{} any trips", i);
    if (trips > kMaxLoweredMacs / macs) return Invalid("more than the limit of 2^50 trips");
    macs *= trips;
    SideOf(loops[i], layer) *= trips;
  }
  return layer;
}

}  // namespace

absl::StatusOr<Product> ProductOf(const Module& module, const Node& generic,
                                  const Origins& origins) {
  absl::StatusOr<Layer> layer = LayerOf(generic, origins);
  if (!layer.ok()) {
    return ErrorAt(module, generic,
                   fmt::format("cannot lower this linalg.generic: {}", Message(layer.status())));
  }
  Product product{*std::move(layer)};
  for (Scanner in(generic.type, module.file); !in.at_end(); in.Take(",")) {
    product.operand_types.push_back(in.SkipType());
  }
  product.operand_types.resize(generic.operands.size(), "memref<?xf32>");
  return product;
}

}  // namespace accelstat::equeue
