#include "firmware-sim/equeue/lowering/builder.h"

namespace accelstat::equeue {

Builder::Builder(Module& module) : module_(module) { NoteNames(module.graph); }

void Builder::NoteNames(const Node& node) {
  for (const Definition& result : node.results) names_.insert(result.name);
  for (const Definition& parameter : node.parameters) names_.insert(parameter.name);
  for (const Node& inner : node.body) NoteNames(inner);
}

Use Builder::NewName(std::string_view stem) {
  std::string name = fmt::format("%{}", stem);
  uint32_t& suffix = suffixes_[name];
  while (names_.contains(name)) name = fmt::format("%{}_{}", stem, ++suffix);
  return {*names_.insert(module_.Keep(std::move(name))).first};
}

Literal Builder::Value(std::string text) {
  Scanner in(module_.Keep(std::move(text)), module_.file);
  return ReadLiteral(in, {});
}

Node& Builder::Add(Block& block, std::string_view op, std::vector<Use> operands,
                   std::string_view type, Attributes attributes) {
  return block.emplace_back(Node{.spec = FindOp(op),
                                 .generic = op.starts_with("equeue."),
                                 .operands = std::move(operands),
                                 .attributes = std::move(attributes),
                                 .type = module_.Keep(std::string(type))});
}

Use Builder::Compute(Block& block, std::string_view stem, std::string_view op,
                     std::vector<Use> operands, std::string_view type, Attributes attributes) {
  const Use result = NewName(stem);
  Add(block, op, std::move(operands), type, std::move(attributes)).results = {{result.name}};
  return result;
}

Use Builder::GetField(Block& block, const Use& component, std::string_view field,
                      std::string_view type) {
  return Compute(block, field, "equeue.get_comp_field", {component},
                 fmt::format("(i32) -> {}", type), {{"name", Text(field)}});
}

Use Builder::Extract(Block& block, std::string_view stem, const Node& splat, const Use& row,
                     const Use& column) {
  return Compute(block, stem, "extract_element", {{splat.results[0].name}, row, column},
                 splat.type);
}

void Builder::Write(Block& block, const Use& value, std::string_view value_type, const Use& buffer,
                    std::string_view buffer_type) {
  Add(block, "equeue.write", {value, buffer},
      fmt::format("({}, {}) -> ()", value_type, buffer_type), {{"size", Elements(1)}});
}

Block Builder::For(const Use& index, uint64_t end, uint64_t step, std::string_view role,
                   Block body) {
  Block block;
  Node& loop = Add(block, "affine.for", {}, "");
  if (!role.empty()) loop.attributes["role"] = Text(role);
  loop.parameters = {{index.name}};
  loop.ranges = {{{0}, {static_cast<int64_t>(end)}, static_cast<int64_t>(step)}};
  loop.body = std::move(body);
  return block;
}

}  // namespace accelstat::equeue
