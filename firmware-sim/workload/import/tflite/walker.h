// Goes through a subgraph's operators in order, settling each shape and adding each layer.
//
// A stored shape is believed if it has no dynamic axis and no resized input leads to it. Any other
// comes from the op's rule. A shape that stays unknown is an error only when a layer needs it.
#pragma once

#include <cstdint>
#include <vector>

#include "firmware-sim/workload/import/tflite/layer_rules.h"
#include "firmware-sim/workload/import/tflite/node.h"

namespace accelstat::tflite_import {

// One pass over a model. It follows loops and composites into their subgraphs, within limits.
class Walker {
 public:
  explicit Walker(GraphFile& file) : file_(file) {}

  // Takes a value for each of the subgraph's inputs, and gives one for each of its tensors.
  // The error is a FailedPrecondition if a layer needs a shape that is unknown.
  absl::StatusOr<std::vector<Value>> Walk(const Subgraph& graph, const std::vector<Value>& inputs,
                                          const Tally& tally);

 private:
  using Values = std::vector<Value>;

  absl::Status Spend(uint64_t steps);
  absl::Status Step(const Subgraph& graph, const Operator& op, Values& values, const Tally& tally);
  absl::StatusOr<Values> Apply(Node node, const absl::Status& unknown);
  absl::StatusOr<const Subgraph*> Callee(int64_t index, size_t inputs);
  absl::StatusOr<Values> Call(const Subgraph& graph, const Values& inputs, const Tally& tally);
  absl::StatusOr<Values> RunComposite(const Node& node, const Tally& tally);
  absl::StatusOr<Values> RunLoop(const Node& node, const Tally& tally);

  GraphFile& file_;
  std::vector<const Subgraph*> running_;
  uint64_t steps_ = 0;
};

}  // namespace accelstat::tflite_import
