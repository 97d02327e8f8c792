// What the rules for shapes and for layers see of an operator.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "firmware-sim/workload/import/op_graph.h"
#include "firmware-sim/workload/import/tflite/graph.h"
#include "proto/base/text.h"

namespace accelstat::tflite_import {

// What is known of a tensor in one run of its subgraph.
struct Value {
  absl::StatusOr<Sizes> sizes;       // Or why they are unknown, which matters only to a layer.
  const Tensor* constant = nullptr;  // The stored tensor that it is, or is unpacked from.
  bool resized = false;              // It depends on an input whose shape is not the stored one.
  ActivationId id = 0;               // In the first subgraph.
};

// An operator whose inputs all have known shapes. An input that it lacks looks like a scalar.
struct Node {
  const Subgraph& graph;
  const Operator& op;
  const std::vector<Value>& values;
  FlatReader& reader;
  size_t output = 0;  // The one whose shape is wanted.

  bool Has(size_t input) const { return input < op.inputs.size() && op.inputs[input] != kAbsent; }

  const Sizes& In(size_t input) const {
    static const Sizes none;
    return Has(input) ? *values[op.inputs[input]].sizes : none;
  }

  const Shape& ShapeOf(size_t input) const { return In(input).shape; }

  absl::StatusOr<Shape> Ranked(size_t input, size_t least, size_t most) const {
    if (!Has(input)) return Invalid("input {} is missing", input);
    const Shape& shape = ShapeOf(input);
    if (shape.size() >= least && shape.size() <= most) return shape;
    return Invalid("input {} has the shape {}, but needs {}{} axes", input, ShapeText(shape),
                   shape.size() < least && least < most ? "at least " : "",
                   shape.size() < least ? least : most);
  }
  absl::StatusOr<Shape> Ranked(size_t input, size_t rank) const {
    return Ranked(input, rank, rank);
  }

  absl::StatusOr<Ints> IntsOf(size_t input) const {
    if (const std::optional<Ints>& ints = In(input).ints) return *ints;
    return Invalid("the values of input {} are not known before the model runs", input);
  }

  absl::StatusOr<Ints> IntsOf(size_t input, size_t count) const {
    ACCEL_ASSIGN(Ints ints, IntsOf(input));
    if (ints.size() == count) return ints;
    return Invalid("input {} has {} values, but needs {}", input, ints.size(), count);
  }

  // The axis among `rank` that an input holds.
  absl::StatusOr<size_t> AxisOf(size_t input, size_t rank) const {
    ACCEL_ASSIGN(const Ints axis, IntsOf(input, 1));
    return AxisIndex(axis[0], rank);
  }

  // They last until options are next asked for.
  template <typename Table>
  const Table& Options() const {
    return reader.Open<Table>(op.options);
  }
};

// Finds the rule for a kind of operator. Each row gives OpCode keys, with spaces between them.
template <typename Rule>
class RuleTable {
 public:
  RuleTable(std::initializer_list<std::pair<std::string_view, Rule>> rows) {
    for (const auto& [keys, rule] : rows) {
      for (const std::string_view key : Split(keys, ' ')) rules_.emplace(key, rule);
    }
  }

  // Null if there is none.
  Rule Find(const OpCode& code) const {
    const auto found = rules_.find(code.key);
    return found == rules_.end() ? nullptr : found->second;
  }

 private:
  std::map<std::string_view, Rule> rules_;
};

}  // namespace accelstat::tflite_import
