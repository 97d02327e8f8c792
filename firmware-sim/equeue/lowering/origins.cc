#include "firmware-sim/equeue/lowering/origins.h"

#include "proto/base/text.h"

namespace accelstat::equeue {

absl::Status Origins::Walk(Module& module, const Visit& visit) {
  return Origins().WalkBody(module.graph, visit);
}

Origin Origins::Of(const Use& use) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->find(use.name); found != scope->end()) return found->second;
  }
  return {};
}

Origin Origins::Field(const Origin& component, std::string_view name) const {
  const auto found = fields_.find({component.op, name});
  return component.op != nullptr && found != fields_.end() ? found->second : Origin();
}

absl::Status Origins::WalkBody(Node& node, const Visit& visit) {
  const bool launch = node.kind() == OpKind::kLaunch && node.spec != &kGraphSpec;
  std::map<std::string_view, Origin> scope;
  for (size_t i = 0; i < node.parameters.size(); ++i) {
    const Definition& parameter = node.parameters[i];
    scope[parameter.name] = launch ? Of(node.operands[2 + i]) : Origin{nullptr, parameter.type};
  }
  scopes_.push_back(std::move(scope));
  for (Node& inner : node.body) {
    ACCEL_TRY(visit(inner, *this));
    if (inner.spec->has_body()) ACCEL_TRY(WalkBody(inner, visit));
    Define(inner);
  }
  scopes_.pop_back();
  return absl::OkStatus();
}

void Origins::Define(Node& node) {
  Origin origin{&node};
  if (node.kind() == OpKind::kGetField) {
    origin = Field(Of(node.operands[0]), node.attribute("name").text.value_or(""));
  } else if (node.kind() == OpKind::kCreateComponent || node.kind() == OpKind::kAddFields) {
    const bool adds = node.kind() == OpKind::kAddFields;
    const Node* component = adds ? Of(node.operands[0]).op : &node;
    std::vector<std::string_view> names =
        Split(Trim(node.attribute("names").text.value_or("")), ' ');
    std::erase(names, "");
    for (size_t i = 0; i + (adds ? 1 : 0) < node.operands.size(); ++i) {
      const Origin part = Of(node.operands[i + (adds ? 1 : 0)]);
      if (i < names.size()) {
        fields_[{component, names[i]}] = part;
      } else if (names.empty() && part.op != nullptr) {
        fields_[{component, part.op->attribute("name").text.value_or("")}] = part;
      }
    }
  }
  for (const Definition& result : node.results) scopes_.back()[result.name] = origin;
}

int64_t DataBitsOf(const Node& node) {
  if (const std::optional<int64_t> bits = node.attribute("data_bit").number) return *bits;
  return BitsOfType(node.attribute("data").text.value_or("")).value_or(1);
}

absl::Status ErrorAt(const Module& module, const Node& node, std::string_view message) {
  return Invalid("{}:{}:{}: {}", module.file, node.place.line, node.place.column, message);
}

}  // namespace accelstat::equeue
