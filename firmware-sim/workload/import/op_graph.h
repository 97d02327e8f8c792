// Which op of a model file makes each activation, and which ops read it. That tells where a Coral's
// compiler cuts the model, and how much room an activation needs to stay on a chip.
#pragma once

#include "firmware-sim/workload/import/shape.h"
#include "firmware-sim/workload/network.h"

namespace accelstat {

// 0 stands for a tensor that is known before the model runs. The inputs are 1, 2 and so on.
using ActivationId = uint32_t;

class OpGraph {
 public:
  struct Op {
    std::string name;
    std::vector<ActivationId> inputs;
    bool has_indexes = false;  // One of its activations holds wide integers.
    bool eight_bit = true;     // All of them would have 8 bits in a quantised model.
    size_t first_layer = 0, end_layer = 0;
  };

  ActivationId AddInput(const Shape& shape);
  // Ops come in an order in which they can run. Returns the id of the first output, which the
  // others follow, or 0 if they are constant.
  ActivationId AddOp(Op op, const std::vector<Shape>& outputs);
  void NoteOutput(ActivationId id) { outputs_.push_back(id); }

  // Both fill in `facts`, which has an entry for each layer.
  void FindCut(ModelFacts& facts) const;
  void FindRooms(const std::vector<Layer>& layers, ModelFacts& facts) const;

 private:
  struct Activation {
    Shape shape;
    uint64_t bytes = 0;
    std::optional<size_t> writer;
  };

  std::vector<Activation> activations_ = std::vector<Activation>(1);
  std::vector<Op> ops_;
  std::vector<bool> mappable_;  // For each op, whatever its types.
  std::vector<ActivationId> outputs_;
};

}  // namespace accelstat
