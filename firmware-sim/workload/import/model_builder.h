#pragma once

#include <algorithm>
#include <set>

#include "firmware-sim/workload/dims.h"
#include "firmware-sim/workload/import/op_graph.h"
#include "firmware-sim/workload/import/warning_list.h"
#include "firmware-sim/workload/layers.h"

namespace accelstat {

// The end of a name, which is what tells paths apart, with "..." before it if it was cut.
std::string EndOfName(std::string_view name, size_t max_bytes);

// An open model file. It can be read at any offset, and is never read whole.
struct ModelFile {
  int fd;
  uint64_t size;
};

// Gathers what a reader finds in a model file, and makes the network. Neither its errors nor a
// reader's name the file: their caller adds that.
class ModelBuilder {
 public:
  // `dims` must outlive it.
  ModelBuilder(std::string format, Dims& dims);

  // The value of a symbolic size. Without one it is 1 for now, and CheckDims fails.
  int64_t Size(const std::string& name);
  // The same for a size that the file has a value for. Taking that one gives a warning.
  int64_t SizeOr(const std::string& name, int64_t stored);
  // The same for a batch, which is 1 unless it is given by this name or as "batch".
  int64_t Batch(const std::string& name);
  // Call it after the inputs, so that one error names every missing size.
  absl::Status CheckDims() const;

  ActivationId AddInput(std::string name, Shape shape);
  void AddOutput(ActivationId id, const Shape& shape);
  // Call it after the op's layers are added. Returns what OpGraph::AddOp does.
  ActivationId AddOp(OpGraph::Op op, const std::vector<Shape>& outputs);

  // Sets `m_floor`, and cuts a long name. A layer with a size of 0 does no work, and is left out.
  absl::Status AddLayer(Layer layer);
  // An A of ...xMxK times a B of ...xKxN, whose leading sizes broadcast. A vector is one row of A,
  // or one column of B. A loop does it `times` times. Returns the result's shape.
  absl::StatusOr<Shape> AddMatMul(std::string name, Shape a, Shape b, bool b_is_weights,
                                  uint64_t times = 1);
  // `tensor` tells stored tensors apart, so that one that several layers share counts once.
  void AddWeights(const std::string& tensor, uint64_t stored_bytes);
  // For the layers that follow, up to the end of the op.
  void NoteWeightBits(uint64_t bits) {
    weight_bits_ = static_cast<uint8_t>(std::clamp<uint64_t>(bits, 1, 8));
  }
  void NoteNotEightBit() { facts_.eight_bit = false; }

  void NoteUnmodelled(const std::string& op);
  void Warn(std::string warning) { warnings_.Add(std::move(warning)); }

  absl::StatusOr<Network> Finish() &&;

 private:
  Dims& dims_;
  ModelFacts facts_;
  Network network_;
  LayerList layers_;
  OpGraph graph_;
  size_t layers_in_ops_ = 0;
  uint8_t weight_bits_ = 8;
  std::vector<std::string> missing_dims_;
  std::set<std::string> weights_;
  WarningList warnings_;
  bool has_empty_layers_ = false;
};

// "2 x WHILE, SVDF", cut short if there are many.
std::string OpCountsText(const OpCounts& ops);

}  // namespace accelstat
