#include "firmware-sim/workload/import/onnx/walker.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "firmware-sim/workload/import/onnx/bounds.h"
#include "proto/base/text.h"

namespace accelstat::onnx_import {
namespace {

// Following a name costs about as much as this many bytes of anything else.
constexpr size_t kBytesPerLink = 24;

bool IsStandard(const onnx::NodeProto& node) {
  return node.domain().empty() || node.domain() == "ai.onnx";
}

std::string OpName(const onnx::NodeProto& node) {
  return IsStandard(node) ? node.op_type() : node.domain() + "." + node.op_type();
}

// In a function, an attribute may refer to one of the call's.
Attributes AttributesOf(const onnx::NodeProto& node, const Attributes* parameters) {
  Attributes attributes;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.ref_attr_name().empty()) {
      attributes[attribute.name()] = &attribute;
    } else if (parameters != nullptr && parameters->contains(attribute.ref_attr_name())) {
      attributes[attribute.name()] = parameters->at(attribute.ref_attr_name());
    }
  }
  return attributes;
}

absl::Status ApplyRule(const Op& op, Node& node) {
  const size_t needs = op.needs == kAllInputs ? std::max<size_t>(node.inputs.size(), 1) : op.needs;
  for (size_t i = 0; i < needs; ++i) {
    if (!node.in(i).shape) return node.ShapeOf(i).status();
  }
  return op.rule(node);
}

}  // namespace

std::vector<const onnx::ValueInfoProto*> RealInputs(const onnx::GraphProto& graph) {
  absl::flat_hash_set<std::string_view> stored;
  for (const auto& tensor : graph.initializer()) stored.insert(tensor.name());
  for (const auto& tensor : graph.sparse_initializer()) stored.insert(tensor.values().name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!stored.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

absl::StatusOr<const Tensor*> Walker::Scope::Find(std::string_view name) const {
  if (name.empty()) return nullptr;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
    const auto found = scope->tensors.find(name);
    if (found == scope->tensors.end()) continue;
    const std::optional<Tensor>& tensor = found->second;
    return tensor ? &*tensor : nullptr;
  }
  return Invalid("nothing defines {}", Quote(name));
}

Walker::Walker(const onnx::ModelProto& model, ModelBuilder& builder, const Symbols& symbols)
    : model_(model), builder_(builder), symbols_(symbols) {
  // See wire.h for what doc_string and attribute hold.
  for (const onnx::FunctionProto& proto : model.functions()) {
    Function& function = functions_[{proto.domain(), proto.name(), proto.doc_string()}] = {&proto};
    for (const std::string& bytes : proto.attribute()) {
      if (!function.defaults.emplace_back().ParseFromString(bytes)) function.defaults.pop_back();
    }
  }
}

absl::StatusOr<std::vector<Tensor>> Walker::Run(const std::vector<Tensor>& inputs) {
  return RunGraph(model_.graph(), {}, inputs);
}

absl::StatusOr<std::vector<Tensor>> Walker::RunGraph(const onnx::GraphProto& graph, Scope scope,
                                                     const std::vector<Tensor>& inputs) {
  ACCEL_TRY(CountTensors(Count(graph.initializer_size() + graph.sparse_initializer_size() +
                               graph.input_size() + graph.output_size())));
  const auto load = [&](const std::string& name, const auto& proto) {
    absl::StatusOr<Tensor> tensor = constants_.Load(proto);
    if (!tensor.ok()) return At("initializer " + Quote(name), tensor.status());
    Define(name, *std::move(tensor), scope);
    return absl::OkStatus();
  };
  for (const auto& dense : graph.initializer()) ACCEL_TRY(load(dense.name(), dense));
  for (const auto& sparse : graph.sparse_initializer()) {
    ACCEL_TRY(load(sparse.values().name(), sparse));
  }
  for (const auto& info : graph.output()) scope.stored_shapes[info.name()] = &info;
  for (const auto& info : graph.value_info()) scope.stored_shapes[info.name()] = &info;
  const Tensor unbound{.loss = Unknown("an input of a subgraph")};
  for (size_t i = 0; const onnx::ValueInfoProto* input : RealInputs(graph)) {
    Define(input->name(), i < inputs.size() ? inputs[i] : unbound, scope);
    ++i;
  }

  const size_t bytes = graph.ByteSizeLong() + kBytesPerLink * Count(graph.value_info_size());
  ACCEL_TRY(RunNodes(graph.node(), bytes, scope));

  std::vector<Tensor> outputs;
  for (const onnx::ValueInfoProto& output : graph.output()) {
    const absl::StatusOr<const Tensor*> tensor = scope.Find(output.name());
    ACCEL_TRY(At("an output of the graph", tensor.status()));
    outputs.push_back(*tensor != nullptr ? **tensor : unbound);
  }
  return outputs;
}

absl::Status Walker::RunNodes(const NodeList& nodes, size_t bytes, Scope& scope) {
  if (scope.depth > kMaxNesting) {
    return Invalid("subgraphs and function calls nest past the limit of {}", kMaxNesting);
  }
  nodes_ += Count(nodes.size());
  expanded_bytes_ += bytes;
  for (const onnx::NodeProto& node : nodes) {
    expanded_bytes_ +=
        kBytesPerLink * Count(node.input_size() + node.output_size() + node.attribute_size());
  }
  if (nodes_ > kMaxNodes) {
    return Invalid("more than the limit of {} nodes, with functions expanded", kMaxNodes);
  }
  if (expanded_bytes_ > kMaxExpandedBytes) {
    return Invalid("the graph is past the limit of {} MiB, with functions expanded",
                   kMaxExpandedBytes >> 20);
  }
  ACCEL_ASSIGN(const std::vector<const onnx::NodeProto*> order, RunningOrder(nodes));
  for (const onnx::NodeProto* node : order) ACCEL_TRY(RunNode(*node, scope));
  return absl::OkStatus();
}

absl::Status Walker::RunNode(const onnx::NodeProto& proto, Scope& scope) {
  Node node{.proto = proto,
            .constants = constants_,
            .builder = scope.counted ? builder_ : discarded_,
            .name = scope.prefix + NameOf(proto),
            .attributes = AttributesOf(proto, scope.parameters)};
  for (const std::string& name : proto.input()) {
    const absl::StatusOr<const Tensor*> input = scope.Find(name);
    if (!input.ok()) return At(Describe(proto), input.status());
    node.inputs.push_back(*input);
  }
  ACCEL_TRY(CountTensors(Count(proto.output_size())));
  node.outputs.assign(Count(std::max(proto.output_size(), 1)), {.type = node.in(0).type});

  const size_t ops_before = ops_;
  const auto function = functions_.find({proto.domain(), proto.op_type(), proto.doc_string()});
  if (function != functions_.end()) {
    ACCEL_TRY(Call(function->second, node, scope));
  } else if (IsStandard(proto) && node.op() == "If") {
    ACCEL_TRY(RunIf(node, scope));
  } else if (IsStandard(proto) && (node.op() == "Loop" || node.op() == "Scan")) {
    ACCEL_TRY(RunLoop(node, scope));
  } else if (const Op* op = FindOp(proto)) {
    ACCEL_TRY(RunOp(*op, node, scope));
  } else {
    node.unmodelled = true;
  }
  if (node.unmodelled) {
    ++working_nodes_;
    if (scope.counted) builder_.NoteUnmodelled(OpName(proto));
  }

  absl::Status no_rule;
  for (int i = 0; i < proto.output_size(); ++i) {
    Tensor& output = node.outputs[Count(i)];
    if (!output.shape && !output.items && output.loss.ok()) {
      if (no_rule.ok()) no_rule = Unknown("{}: its shape cannot be worked out", Describe(proto));
      output.loss = no_rule;
    }
    Define(proto.output(i), std::move(output), scope);
  }
  // The nodes of a function or of a branch that is taken stand for the node that runs them.
  if (scope.counted && ops_ == ops_before) NoteOp(node, scope);
  return absl::OkStatus();
}

void Walker::NoteOp(const Node& node, Scope& scope) {
  ++ops_;
  OpGraph::Op op{OpName(node.proto)};
  // The sums of an integer product are wide only until they are scaled.
  const auto note_type = [&op](const Tensor& tensor) {
    op.has_indexes |= tensor.type == kInt64 || tensor.type == kBool;
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    op.inputs.push_back(node.in(i).id);
    if (node.in(i).id != 0) note_type(node.in(i));
  }
  std::vector<Tensor*> outputs;
  std::vector<Shape> shapes;
  for (const std::string& name : node.proto.output()) {
    std::optional<Tensor>& output = scope.tensors[name];
    if (name.empty() || !output) continue;
    if (output->values) op.inputs.clear();  // It only works out a shape.
    outputs.push_back(&*output);
    shapes.push_back(output->shape.value_or(Shape{0}));
    note_type(*output);
  }
  ActivationId id = builder_.AddOp(std::move(op), shapes);
  for (Tensor* output : outputs) output->id = id == 0 ? 0 : id++;
}

absl::Status Walker::RunOp(const Op& op, Node& node, const Scope& scope) {
  const bool product = op.role == Role::kProduct;
  if (product) ++working_nodes_;
  absl::Status status = ApplyRule(op, node);
  if (status.ok()) {
    TraceOrigins(op.role, node);
    for (const uint32_t origin : node.weights) {
      if (scope.counted) constants_.CountWeights(origin, builder_);
    }
    return status;
  }

  // A loss is passed on as it is, so that it still names the node where it happened.
  const bool inherited = std::ranges::any_of(
      node.inputs, [&](const Tensor* input) { return input != nullptr && input->loss == status; });
  if (!inherited) status = At(Describe(node.proto), status);
  for (Tensor& output : node.outputs) output = {.type = output.type, .loss = status};
  if (!scope.counted) return absl::OkStatus();
  if (!absl::IsUnknown(status)) {
    if (product) return status;
    if (!inherited) builder_.Warn(std::string(Message(status)));
  } else if (product) {
    node.unmodelled = true;
    // One warning for each loss is enough: the list of unmodelled ops has the count.
    if (!reported_losses_.emplace(Message(status)).second) return absl::OkStatus();
    Omit(fmt::format("{} is not counted, because a shape was lost at {}", Describe(node.proto),
                     Message(status)));
  }
  return absl::OkStatus();
}

void Walker::Omit(const std::string& reason) {
  if (first_omission_.empty()) first_omission_ = reason;
  builder_.Warn(reason);
}

void Walker::TraceOrigins(Role role, Node& node) const {
  // Of several constants the largest is the weights, and the others scale or index it.
  std::optional<uint32_t> origin = node.in(0).origin;
  for (size_t i = 1; role != Role::kCarrier && origin && i < node.inputs.size(); ++i) {
    const std::optional<uint32_t> other = node.in(i).origin;
    if (!node.has(i)) continue;
    if (!other || constants_.bytes(*other) > constants_.bytes(*origin)) origin = other;
  }
  for (Tensor& output : node.outputs) {
    if (!output.origin) output.origin = origin;
    if (role == Role::kCarrier && output.dequantized_bits == 0)
      output.dequantized_bits = node.in(0).dequantized_bits;
  }
}

absl::Status Walker::CountTensors(size_t count) {
  tensors_ += count;
  if (tensors_ <= kMaxTensors) return absl::OkStatus();
  return Invalid("more than the limit of {} tensors, with functions expanded", kMaxTensors);
}

void Walker::Define(std::string_view name, Tensor tensor, Scope& scope) const {
  // Stored shapes can be stale, so they serve only where ours is lost.
  const auto stored = scope.stored_shapes.extract(name);
  if (absl::IsUnknown(tensor.loss) && stored) {
    const onnx::ValueInfoProto& info = *stored.mapped();
    if (std::optional<Shape> shape = symbols_.Resolve(info)) {
      tensor = {.shape = std::move(shape), .type = info.type().tensor_type().elem_type()};
    }
  }
  scope.tensors[name] = std::move(tensor);
}

}  // namespace accelstat::onnx_import
