// The IR: an EQueue program as a tree of ops with named values. Passes rewrite it; program.h is the
// form that runs. Places take no part in equality.
#pragma once

#include <deque>

#include "firmware-sim/equeue/op_table.h"

namespace accelstat::equeue {

// A tree takes several times the memory of a compiled program, so its limits are lower.
inline constexpr size_t kMaxModuleBytes = size_t{4} << 20;
inline constexpr size_t kMaxModuleOps = 100'000;

// "%x" or "%x#1".
struct Use {
  bool operator==(const Use& other) const { return name == other.name && index == other.index; }

  std::string_view name;
  uint32_t index = 0;
  Place place;
};

// A result, "%x" or "%x:3", or a block's parameter, "%x: f32".
struct Definition {
  bool operator==(const Definition& other) const {
    return name == other.name && count == other.count && type == other.type;
  }

  std::string_view name;
  std::string_view type;
  uint32_t count = 1;
  Place place;
};

// One end of an affine loop: a number, a map of the operands, or else the only operand.
struct Bound {
  bool operator==(const Bound&) const = default;

  std::optional<int64_t> number;
  Literal map;
  std::vector<Use> operands;
};

struct Range {
  bool operator==(const Range&) const = default;

  Bound from;
  Bound to;
  int64_t step = 1;
};

struct Node {
  bool operator==(const Node& other) const;
  OpKind kind() const { return spec->kind; }
  // An empty literal if it has none.
  const Literal& attribute(std::string_view key) const;

  const OpSpec* spec = nullptr;
  bool generic = false;  // Printed as "name"(operands) {attributes} : type.
  Place place;
  std::vector<Definition> results;
  std::vector<Use> operands;
  Attributes attributes;
  std::string_view type;
  std::vector<Range> ranges;  // Of an affine loop: one for each parameter.
  std::vector<Definition> parameters;
  std::vector<Node> body;
};

struct Module {
  bool operator==(const Module& other) const {
    return aliases == other.aliases && graph == other.graph;
  }
  // The tree's strings are views. This gives one that lasts as long as the module and its copies.
  std::string_view Keep(std::string text) { return strings->emplace_back(std::move(text)); }

  std::string file;  // Printable.
  Attributes aliases;
  Node graph;
  std::shared_ptr<std::deque<std::string>> strings = std::make_shared<std::deque<std::string>>();
};

// Refuses all that ParseProgram does. `bytes` may be gzipped.
absl::StatusOr<Module> ParseModule(std::string_view bytes, std::string_view file);
// Text that parses back to an equal module.
std::string PrintModule(const Module& module);

}  // namespace accelstat::equeue
