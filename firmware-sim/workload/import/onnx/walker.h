#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "firmware-sim/workload/import/onnx/node.h"
#include "firmware-sim/workload/import/onnx/ops.h"
#include "firmware-sim/workload/import/onnx/order.h"
#include "firmware-sim/workload/import/onnx/symbols.h"

namespace accelstat::onnx_import {

// Runs a model on shapes in place of data, and gives the products that it meets to a builder.
// walker.cc runs plain nodes, and subgraphs.cc those that hold or call other nodes.
class Walker {
 public:
  // All three must outlive it.
  Walker(const onnx::ModelProto& model, ModelBuilder& builder, const Symbols& symbols);

  // Returns the outputs. `inputs` are for those that RealInputs lists.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& inputs);

  // Why the first product that had to be left out was, or empty.
  const std::string& first_omission() const { return first_omission_; }

 private:
  // The names of one run of a graph or function.
  struct Scope {
    const Scope* outer = nullptr;            // A subgraph sees its names; a function does not.
    const Attributes* parameters = nullptr;  // Of the function call that it is in.
    std::string prefix;                      // For the names of its layers.
    size_t depth = 0;
    bool counted = true;  // False where we look for shapes, and cannot tell how often it runs.
    // Nothing for an input that a function's caller left out.
    std::unordered_map<std::string_view, std::optional<Tensor>> tensors;
    absl::flat_hash_map<std::string_view, const onnx::ValueInfoProto*> stored_shapes;

    // Null if it is left out.
    absl::StatusOr<const Tensor*> Find(std::string_view name) const;
  };

  struct Function {
    const onnx::FunctionProto* proto = nullptr;
    std::vector<onnx::AttributeProto> defaults;
  };
  using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

  // An error from any of these ends the run. A shape that is merely lost is in its tensor.
  absl::StatusOr<std::vector<Tensor>> RunGraph(const onnx::GraphProto& graph, Scope scope,
                                               const std::vector<Tensor>& inputs);
  absl::Status RunNodes(const NodeList& nodes, size_t bytes, Scope& scope);
  absl::Status RunNode(const onnx::NodeProto& proto, Scope& scope);
  absl::Status RunOp(const Op& op, Node& node, const Scope& scope);
  // Gives the node to the builder, and its outputs their ids.
  void NoteOp(const Node& node, Scope& scope);
  void Omit(const std::string& reason);
  void TraceOrigins(Role role, Node& node) const;
  absl::Status CountTensors(size_t count);
  void Define(std::string_view name, Tensor tensor, Scope& scope) const;

  absl::Status Call(const Function& function, Node& node, const Scope& scope);
  absl::Status RunIf(Node& node, const Scope& scope);
  absl::Status RunLoop(Node& node, const Scope& scope);
  absl::Status UnrollLoop(Node& node, const Scope& scope, int64_t rounds,
                          std::vector<Tensor> inputs);
  absl::StatusOr<std::vector<Tensor>> RunSubgraph(Node& node, std::string_view attribute,
                                                  const Scope& scope, bool counted,
                                                  const std::vector<Tensor>& inputs);

  const onnx::ModelProto& model_;
  ModelBuilder& builder_;
  const Symbols& symbols_;
  std::map<FunctionKey, Function> functions_;  // By domain, name and overload.
  Constants constants_;
  Dims no_dims_;
  ModelBuilder discarded_{"onnx", no_dims_};  // It gets the layers that are not counted.
  size_t working_nodes_ = 0;                  // Products and unmodelled ops, counted or not.
  size_t ops_ = 0;                            // Those given to the builder.
  size_t nodes_ = 0;
  size_t tensors_ = 0;
  size_t expanded_bytes_ = 0;
  std::set<std::string> reported_losses_;
  std::string first_omission_;
};

// The inputs that are not initializers too.
std::vector<const onnx::ValueInfoProto*> RealInputs(const onnx::GraphProto& graph);

}  // namespace accelstat::onnx_import
