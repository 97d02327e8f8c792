// Writes a module as MLIR text, in the syntax of the authors' programs.
#include <span>

#include "firmware-sim/equeue/ir.h"
#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

std::string LiteralText(const Literal& value) {
  return value.text ? fmt::format("\"{}\"", *value.text) : std::string(value.spelling);
}

std::string UseText(const Use& use) {
  return use.index == 0 ? std::string(use.name) : fmt::format("{}#{}", use.name, use.index);
}

std::string UsesText(std::span<const Use> uses) { return JoinEach(uses, ", ", UseText); }

std::string DefinitionsText(const std::vector<Definition>& definitions) {
  return JoinEach(definitions, ", ", [](const Definition& value) {
    if (!value.type.empty()) return fmt::format("{}: {}", value.name, value.type);
    if (value.count > 1) return fmt::format("{}:{}", value.name, value.count);
    return std::string(value.name);
  });
}

// `text` between `before` and `after`, or nothing if it is empty.
std::string IfAny(std::string_view before, std::string_view text, std::string_view after = "") {
  return text.empty() ? "" : fmt::format("{}{}{}", before, text, after);
}

std::string AttributesText(const Node& node) {
  const auto one = [](const auto& entry) {
    return fmt::format("{} = {}", entry.first, LiteralText(entry.second));
  };
  return IfAny(" {", JoinEach(node.attributes, ", ", one), "}");
}

std::string AppliedMapText(const Literal& map, std::span<const Use> operands) {
  const size_t dimensions = map.maps[0]->dimensions;
  return fmt::format("{}({}){}", map.spelling, UsesText(operands.first(dimensions)),
                     IfAny("[", UsesText(operands.subspan(dimensions)), "]"));
}

// A map with several results needs `choice`, which is "max " or "min ".
std::string BoundText(const Bound& bound, std::string_view choice = "") {
  if (bound.number) return std::to_string(*bound.number);
  if (bound.map.maps.empty()) return UsesText(bound.operands);
  return fmt::format("{}{}", bound.map.maps[0]->results.size() > 1 ? choice : "",
                     AppliedMapText(bound.map, bound.operands));
}

std::string ScfForText(const Node& node) {
  std::string carried;
  for (size_t i = 1; i < node.parameters.size(); ++i) {
    carried += fmt::format("{}{} = {}", i > 1 ? ", " : "", node.parameters[i].name,
                           UseText(node.operands[kLoopCarried + i - 1]));
  }
  return fmt::format("{} = {} to {} step {}{}{}", node.parameters[0].name,
                     UseText(node.operands[kLoopIndex]), UseText(node.operands[kLoopEnd]),
                     UseText(node.operands[kLoopStep]), IfAny(" iter_args(", carried, ") -> "),
                     node.type);
}

std::string AffineForText(const Node& node) {
  const Range& range = node.ranges[0];
  return fmt::format("{} = {} to {}{}", node.parameters[0].name, BoundText(range.from, "max "),
                     BoundText(range.to, "min "),
                     range.step == 1 ? "" : fmt::format(" step {}", range.step));
}

std::string ParallelText(const Node& node) {
  const auto from = [](const Range& range) { return BoundText(range.from); };
  const auto to = [](const Range& range) { return BoundText(range.to); };
  const auto step = [](const Range& range) { return std::to_string(range.step); };
  const bool steps = std::any_of(node.ranges.begin(), node.ranges.end(),
                                 [](const Range& range) { return range.step != 1; });
  return fmt::format("({}) = ({}) to ({}){}", DefinitionsText(node.parameters),
                     JoinEach(node.ranges, ", ", from), JoinEach(node.ranges, ", ", to),
                     steps ? fmt::format(" step ({})", JoinEach(node.ranges, ", ", step)) : "");
}

// What comes between the name of an op in a custom form, and its body or its types.
std::string CustomText(const Node& node) {
  const std::span<const Use> operands = node.operands;
  const auto value = [&](std::string_view key) { return LiteralText(node.attribute(key)); };
  switch (node.spec->form) {
    case Form::kConstant:
      return value("value");
    case Form::kScfFor:
      return ScfForText(node);
    case Form::kApply:
      return AppliedMapText(node.attribute("map"), operands);
    case Form::kExtract:
      return fmt::format("{}[{}]", UseText(operands[0]), UsesText(operands.subspan(1)));
    case Form::kAffineFor:
      return AffineForText(node);
    case Form::kParallel:
      return ParallelText(node);
    case Form::kLoadOrStore:
      return UsesText(operands) + value("indices");
    case Form::kSubview:
      return fmt::format("{}{} {} {}", UsesText(operands), value("offsets"), value("sizes"),
                         value("strides"));
    case Form::kReshape:
      return fmt::format("{} {}", UsesText(operands), value("reassociation"));
    case Form::kLinalg:
      return fmt::format("{} {}", Trim(AttributesText(node)), UsesText(operands));
    default:
      return UsesText(operands);
  }
}

void PrintNode(const Node& node, const std::string& indent, std::string& out);

void PrintBody(const Node& node, bool label, const std::string& indent, std::string& out) {
  out += " {\n";
  if (label) out += IfAny(indent + "^bb0(", DefinitionsText(node.parameters), "):\n");
  for (const Node& inner : node.body) PrintNode(inner, indent + "  ", out);
  out += indent + "}";
}

void PrintNode(const Node& node, const std::string& indent, std::string& out) {
  const Form form = node.spec->form;
  out += indent + IfAny("", DefinitionsText(node.results), " = ");
  if (node.generic) {
    out += fmt::format("\"{}\"({})", node.spec->name, UsesText(node.operands));
    if (node.spec->has_body()) {
      out += " (";
      PrintBody(node, true, indent, out);
      out += ")";
    }
  } else {
    out += fmt::format("{}{}", node.spec->name, IfAny(" ", CustomText(node)));
    if (node.spec->has_body()) PrintBody(node, form == Form::kLinalg, indent, out);
  }
  if (node.generic || form == Form::kAffineFor) out += AttributesText(node);
  if (node.generic || form != Form::kScfFor) out += IfAny(" : ", node.type);
  out += "\n";
}

}  // namespace

std::string PrintModule(const Module& module) {
  std::string out;
  for (const auto& [name, value] : module.aliases) {
    out += fmt::format("{} = {}\n", name, LiteralText(value));
  }
  out += fmt::format("{}module {{\n  func @graph({}){}", out.empty() ? "" : "\n",
                     DefinitionsText(module.graph.parameters), IfAny(" -> ", module.graph.type));
  PrintBody(module.graph, false, "  ", out);
  return out + "\n}\n";
}

}  // namespace accelstat::equeue
