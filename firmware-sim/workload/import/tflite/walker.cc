#include "firmware-sim/workload/import/tflite/walker.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "firmware-sim/workload/import/tflite/shape_rules.h"
#include "proto/base/text.h"
#include "tflite/schema_generated.h"

namespace accelstat::tflite_import {
namespace {

constexpr size_t kMaxNesting = 8;
constexpr uint64_t kMaxSteps = 1 << 21;    // Tensors and operands visited. Calls multiply them.
constexpr uint64_t kStepsPerMessage = 64;  // Saying why a shape is unknown takes time and memory.

constexpr std::string_view kLoopOp = "WHILE";
constexpr std::string_view kCompositeOp = "STABLEHLO_COMPOSITE";

// A WHILE. Both subgraphs have an input for each of the loop's variables, and the body an output.
struct Loop {
  const Subgraph& condition;
  const Subgraph& body;
  const std::vector<Value>& start;  // The variables before the first trip.

  bool Keeps(size_t variable) const { return body.outputs[variable] == body.inputs[variable]; }

  // Only if it is certain: the condition is `counter < limit`, or several of those joined by
  // LOGICAL_AND, where each counter has a known start and goes up by 1, and each limit is known.
  std::optional<uint64_t> Trips() const;
};

constexpr int kMaxConditionDepth = 3;

std::optional<int64_t> OnlyInt(const absl::StatusOr<Sizes>& sizes) {
  if (!sizes.ok()) return std::nullopt;
  const std::optional<Ints>& ints = sizes->ints;
  return ints && ints->size() == 1 ? std::optional(ints->front()) : std::nullopt;
}

// The two operands of the op that makes `tensor`, if that is of this kind.
const Ints* OperandsOf(const Subgraph& graph, int64_t tensor, std::string_view key) {
  const int64_t writer = graph.tensors[tensor].writer;
  if (writer == kAbsent) return nullptr;
  const Operator& op = graph.operators[writer];
  const bool two = op.inputs.size() == 2 && std::ranges::count(op.inputs, kAbsent) == 0;
  return two && op.code->key == key ? &op.inputs : nullptr;
}

std::optional<size_t> VariableOf(const Subgraph& graph, int64_t tensor) {
  const auto found = std::ranges::find(graph.inputs, tensor);
  if (found == graph.inputs.end()) return std::nullopt;
  return found - graph.inputs.begin();
}

// The value of a tensor that is the same in every trip.
std::optional<int64_t> Invariant(const Loop& loop, const Subgraph& graph, int64_t tensor) {
  const std::optional<size_t> variable = VariableOf(graph, tensor);
  if (!variable) return OnlyInt(graph.tensors[tensor].stored);
  return loop.Keeps(*variable) ? OnlyInt(loop.start[*variable].sizes) : std::nullopt;
}

bool CountsUp(const Loop& loop, size_t variable) {
  const Ints* sum = OperandsOf(loop.body, loop.body.outputs[variable], "ADD");
  const auto adds_one = [&](int64_t counter, int64_t step) {
    return counter == loop.body.inputs[variable] && Invariant(loop, loop.body, step) == 1;
  };
  return sum != nullptr && (adds_one((*sum)[0], (*sum)[1]) || adds_one((*sum)[1], (*sum)[0]));
}

std::optional<uint64_t> TripsWhile(const Loop& loop, int64_t test, int depth) {
  const Ints* both = OperandsOf(loop.condition, test, "LOGICAL_AND");
  if (both != nullptr && depth < kMaxConditionDepth) {
    const std::optional<uint64_t> a = TripsWhile(loop, (*both)[0], depth + 1);
    const std::optional<uint64_t> b = TripsWhile(loop, (*both)[1], depth + 1);
    return a && b ? std::min(a, b) : std::nullopt;
  }
  const Ints* less = OperandsOf(loop.condition, test, "LESS");
  if (less == nullptr) return std::nullopt;
  const std::optional<size_t> counter = VariableOf(loop.condition, (*less)[0]);
  if (!counter || !CountsUp(loop, *counter)) return std::nullopt;
  const std::optional<int64_t> first = OnlyInt(loop.start[*counter].sizes);
  const std::optional<int64_t> limit = Invariant(loop, loop.condition, (*less)[1]);
  if (!first || !limit) return std::nullopt;
  return std::max<int64_t>(*limit - *first, 0);
}

std::optional<uint64_t> Loop::Trips() const {
  return condition.outputs.size() == 1 ? TripsWhile(*this, condition.outputs[0], 0) : std::nullopt;
}

// Weights are still weights after these.
bool UnpacksWeights(const OpCode& code) {
  static constexpr std::string_view kKeys[] = {"DEQUANTIZE", "DENSIFY",    "QUANTIZE",
                                               "CAST",       "FAKE_QUANT", "RESHAPE",
                                               "TRANSPOSE",  "SQUEEZE",    "EXPAND_DIMS"};
  return std::ranges::count(kKeys, code.key) > 0;
}

ShapeRule FindShapeRule(const OpCode& code) {
  for (const auto find : {FindArithmeticRule, FindLayoutRule, FindSliceRule}) {
    if (const ShapeRule rule = find(code)) return rule;
  }
  return nullptr;
}

absl::Status UnknownShape(const Node& node, std::string_view why) {
  return Error(absl::StatusCode::kFailedPrecondition, "cannot work out the shape after {}: {}",
               node.graph.Place(node.op), why);
}

// Puts the stored shape in place of any other, if it can be believed.
Value Settle(const Tensor& tensor, Value value) {
  const bool agrees = value.sizes.ok() && value.sizes->shape == tensor.stored.shape;
  if (tensor.fixed() && !value.resized && !agrees) value.sizes = Sizes(tensor.stored.shape);
  return value;
}

// Whether a stored shape has no placeholder, except for a first axis, which is nearly always a
// batch.
bool LooksReal(const Tensor& tensor) {
  for (size_t axis = 1; axis < tensor.stored.shape.size(); ++axis) {
    if (tensor.dynamic(axis) && tensor.stored.shape[axis] == 1) return false;
  }
  return tensor.has_shape;
}

std::vector<Value> Arguments(const Node& node) {
  std::vector<Value> arguments;
  for (const int64_t input : node.op.inputs) {
    arguments.push_back(input == kAbsent ? Value{Sizes()} : node.values[input]);
  }
  return arguments;
}

// Gives the op to the builder, and its outputs their ids.
void NoteOp(const Subgraph& graph, const Operator& op, std::vector<Value>& values,
            ModelBuilder& builder) {
  OpGraph::Op noted{op.code->name};
  const auto note_type = [&noted](const Tensor& tensor) {
    noted.has_indexes |= tensor.may_hold_sizes();
    noted.eight_bit &= tensor.eight_bit();
  };
  for (const int64_t input : op.inputs) {
    noted.inputs.push_back(input == kAbsent ? 0 : values[input].id);
    if (noted.inputs.back() != 0) note_type(graph.tensors[input]);
  }
  std::vector<Shape> shapes;
  for (const int64_t output : op.outputs) {
    const absl::StatusOr<Sizes>& sizes = values[output].sizes;
    if (sizes.ok() && sizes->ints) noted.inputs.clear();  // It only works out a shape.
    shapes.push_back(sizes.ok() ? sizes->shape : graph.tensors[output].stored.shape);
    note_type(graph.tensors[output]);
  }
  ActivationId id = builder.AddOp(std::move(noted), shapes);
  for (const int64_t output : op.outputs) values[output].id = id == 0 ? 0 : id++;
}

}  // namespace

absl::Status Walker::Spend(uint64_t steps) {
  steps_ += steps;
  if (steps_ <= kMaxSteps) return file_.reader().source().status();
  return Invalid("is past the limit of {} tensors and operands, counted in each call of a subgraph",
                 kMaxSteps);
}

absl::StatusOr<Walker::Values> Walker::Walk(const Subgraph& graph, const Values& inputs,
                                            const Tally& tally) {
  ACCEL_TRY(Spend(graph.tensors.size() + inputs.size() + graph.outputs.size()));
  Values values;
  values.reserve(graph.tensors.size());
  for (const Tensor& tensor : graph.tensors) {
    values.push_back({tensor.stored, tensor.constant ? &tensor : nullptr});
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    values[graph.inputs[i]] = Settle(graph.tensors[graph.inputs[i]], inputs[i]);
  }
  running_.push_back(&graph);
  absl::Status status;
  for (const Operator& op : graph.operators) {
    status = Step(graph, op, values, tally);
    if (!status.ok()) break;
    if (running_.size() == 1) NoteOp(graph, op, values, tally.builder);
  }
  running_.pop_back();
  ACCEL_TRY(status);
  return values;
}

absl::Status Walker::Step(const Subgraph& graph, const Operator& op, Values& values,
                          const Tally& tally) {
  ACCEL_TRY(Spend(1 + op.inputs.size() + op.outputs.size()));
  const Node node{graph, op, values, file_.reader()};
  absl::Status unknown;  // Why an input's shape is.
  bool resized = false;
  for (const int64_t input : op.inputs) {
    if (input == kAbsent) continue;
    unknown.Update(values[input].sizes.status());
    resized |= values[input].resized;
  }

  absl::StatusOr<Values> results = op.code->key == kLoopOp        ? RunLoop(node, tally)
                                   : op.code->key == kCompositeOp ? RunComposite(node, tally)
                                                                  : Apply(node, unknown);
  if (!results.ok()) return At(graph.Place(op), results.status());
  if (results->size() != op.outputs.size()) {
    return Invalid("{}: has {} outputs, but its subgraph has {}", graph.Place(op),
                   op.outputs.size(), results->size());
  }
  // In a loop's body, a builtin op's unknown size mostly depends on the counter.
  const bool may_guess = !resized && (running_.size() == 1 || op.code->custom);
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    const Tensor& tensor = graph.tensors[op.outputs[i]];
    (*results)[i].resized = resized;
    Value& value = values[op.outputs[i]] = Settle(tensor, std::move((*results)[i]));
    if (!value.sizes.ok() && may_guess && LooksReal(tensor)) {
      tally.builder.Warn(fmt::format("{} is taken as the stored {}: {}", Quote(tensor.name),
                                     ShapeText(tensor.stored.shape),
                                     Message(value.sizes.status())));
      value.sizes = Sizes(tensor.stored.shape);
    }
  }

  const LayerRule add_layers = FindLayerRule(*op.code);
  if (add_layers == nullptr) {
    if (op.code->heavy) tally.builder.NoteUnmodelled(op.code->name);
    return absl::OkStatus();
  }
  if (op.outputs.empty()) return Invalid("{}: has no output", graph.Place(op));
  for (const int64_t input : op.inputs) {  // Again, since state may just have been written.
    if (input != kAbsent) ACCEL_TRY(values[input].sizes.status());
  }
  ACCEL_TRY(values[op.outputs[0]].sizes.status());
  const absl::Status added = add_layers(node, tally);
  return added.ok() ? added : At(graph.Place(op), added);
}

absl::StatusOr<Walker::Values> Walker::Apply(Node node, const absl::Status& unknown) {
  const size_t outputs = node.op.outputs.size();
  const ShapeRule rule = FindShapeRule(*node.op.code);
  if (!unknown.ok()) return Values(outputs, Value{unknown});
  if (rule == nullptr) {
    ACCEL_TRY(Spend(kStepsPerMessage));
    return Values(outputs, Value{UnknownShape(node, "it has no rule")});
  }
  if (outputs > 1) ACCEL_TRY(Spend(outputs * node.op.inputs.size()));

  Values results;
  for (; node.output < outputs; ++node.output) {
    Value& result = results.emplace_back(Value{rule(node)});
    const absl::Status status =
        result.sizes.ok() ? CheckShape(result.sizes->shape) : result.sizes.status();
    if (status.ok()) {
      node.graph.tensors[node.op.outputs[node.output]].DropUnfitInts(*result.sizes);
    } else {
      ACCEL_TRY(Spend(kStepsPerMessage));
      result.sizes = UnknownShape(node, Message(status));
    }
    if (node.Has(0) && UnpacksWeights(*node.op.code)) {
      result.constant = node.values[node.op.inputs[0]].constant;
    }
  }
  return results;
}

absl::StatusOr<const Subgraph*> Walker::Callee(int64_t index, size_t inputs) {
  ACCEL_ASSIGN(const Subgraph* graph, file_.Load(index));
  if (std::ranges::count(running_, graph) > 0) {
    return Invalid("subgraph {} runs itself, which is a cycle", index);
  }
  if (running_.size() > kMaxNesting) {
    return Invalid("subgraphs are nested past the limit of {}", kMaxNesting);
  }
  if (graph->inputs.size() != inputs) {
    return Invalid("has {} inputs, but subgraph {} has {}", inputs, index, graph->inputs.size());
  }
  return graph;
}

absl::StatusOr<Walker::Values> Walker::Call(const Subgraph& graph, const Values& inputs,
                                            const Tally& tally) {
  ACCEL_ASSIGN(const Values values, Walk(graph, inputs, tally));
  Values results;
  for (const int64_t output : graph.outputs) results.push_back(values[output]);
  return results;
}

absl::StatusOr<Walker::Values> Walker::RunComposite(const Node& node, const Tally& tally) {
  const int64_t index = node.Options<schema::Composite>().decomposition();
  ACCEL_ASSIGN(const Subgraph* graph, Callee(index, node.op.inputs.size()));
  return Call(*graph, Arguments(node), tally);
}

absl::StatusOr<Walker::Values> Walker::RunLoop(const Node& node, const Tally& tally) {
  const auto& options = node.Options<schema::While>();
  const int64_t condition_index = options.condition(), body_index = options.body();
  const Values start = Arguments(node);
  ACCEL_ASSIGN(const Subgraph* condition, Callee(condition_index, start.size()));
  ACCEL_ASSIGN(const Subgraph* body, Callee(body_index, start.size()));
  if (body->outputs.size() != start.size()) {
    return Invalid("its body has {} inputs, but {} outputs", start.size(), body->outputs.size());
  }
  const Loop loop{*condition, *body, start};

  // Only what holds in every trip may be known to the body.
  Values variables = start;
  const bool resized = std::ranges::any_of(start, &Value::resized);
  for (size_t i = 0; i < variables.size(); ++i) {
    if (loop.Keeps(i)) continue;
    variables[i] = {.sizes = start[i].sizes, .resized = resized};
    if (variables[i].sizes.ok()) variables[i].sizes->ints.reset();
  }
  // Try the body without counting it, until no more variables turn out to change their shape.
  ACCEL_TRY(Spend(kStepsPerMessage));
  const absl::Status varies = UnknownShape(node, "it may change from trip to trip");
  Dims no_dims;
  ModelBuilder scratch("", no_dims);
  bool countable = true;
  for (bool changed = true; changed && countable;) {
    const absl::StatusOr<Values> next = Call(*body, variables, {scratch, 0});
    countable = next.ok();
    if (!countable && !absl::IsFailedPrecondition(next.status())) return next.status();
    changed = false;
    for (size_t i = 0; i < variables.size(); ++i) {
      absl::StatusOr<Sizes>& sizes = variables[i].sizes;
      if (!sizes.ok() || loop.Keeps(i)) continue;
      const absl::Status known = countable ? (*next)[i].sizes.status() : next.status();
      if (known.ok() && (*next)[i].sizes->shape == sizes->shape) continue;
      sizes = known.ok() ? varies : known;
      changed = true;
    }
  }

  const std::optional<uint64_t> trips = loop.Trips();
  if (countable && trips) {
    const Tally repeated = {tally.builder, SaturatingProduct(tally.times, *trips)};
    ACCEL_TRY(Call(*body, variables, repeated).status());
  } else {
    tally.builder.NoteUnmodelled(node.op.code->name);
  }
  return variables;
}

}  // namespace accelstat::tflite_import
