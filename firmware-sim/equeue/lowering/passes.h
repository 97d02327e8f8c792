// The pass of each stage, and what one leaves in the IR for the next.
#pragma once

#include "firmware-sim/equeue/lowering/lowering.h"
#include "firmware-sim/equeue/lowering/origins.h"

namespace accelstat::equeue {

// Gives the program a grid of the array's size, and memories that hold its buffers.
absl::Status FitMachine(Module& module, const ArrayShape& array);
// Turns each linalg.generic into a Nest that reads and writes its buffers word by word.
absl::Status TileGenerics(Module& module, const ArrayShape& array);
// Points each Nest's accesses at the registers of the PE that its two inner indices name.
absl::Status ReassignBuffers(Module& module, const ArrayShape& array);
// Runs each Nest's PEs side by side, with words passing between neighbours.
absl::Status MakeSystolic(Module& module, const ArrayShape& array);

// A linalg.generic as a matrix product: how many trips its loops of each kind make together.
struct Product {
  Layer layer;  // With m, n, k and repeats.
  std::vector<std::string_view> operand_types;
};
absl::StatusOr<Product> ProductOf(const Module& module, const Node& generic,
                                  const Origins& origins);

// A splat in @graph, ahead of the work, of a component with the fields proc, mem and dma.
struct PeArray {
  Node* splat;
  Node* registers;  // The create_mem of its pattern.
};
absl::StatusOr<PeArray> FindPeArray(Module& module);

// The fields of a PE that hold its word of each operand.
inline constexpr PerOperand<std::string_view> kRegisterFields = {"pe_ibuffer", "pe_wbuffer",
                                                                 "pe_obuffer"};
inline constexpr std::string_view kWordType = "f32";
inline constexpr std::string_view kRegisterType = "memref<1xf32>";

// Five affine loops, each the only op in the one before, marked with the attribute `role`. The last
// reads a word of each operand, in order, then computes, and ends by writing the output.
struct Nest {
  static bool StartsAt(const Node& node) { return node.attribute("role").text == "column folds"; }
  explicit Nest(Node& outermost) : column_folds(outermost) {}

  Node& column_folds;
  Node& row_folds = column_folds.body[0];
  Node& time = row_folds.body[0];
  Node& columns = time.body[0];
  Node& rows = columns.body[0];
};

}  // namespace accelstat::equeue
