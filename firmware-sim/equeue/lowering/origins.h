// Walks a module, and knows at each op where the values in scope came from.
#pragma once

#include <functional>

#include "firmware-sim/equeue/ir.h"

namespace accelstat::equeue {

// The op that made a value. It looks through launch arguments and the fields of components.
struct Origin {
  Node* op = nullptr;     // Null for any other parameter, and for what is known only at run time.
  std::string_view type;  // Of such a parameter.

  bool Is(OpKind kind) const { return op != nullptr && op->kind() == kind; }
};

class Origins {
 public:
  // It may replace the op that it is given, or change earlier ones, but not add to their blocks.
  using Visit = std::function<absl::Status(Node&, const Origins&)>;
  // Visits each op of @graph, before those of its body. Stops at an error.
  static absl::Status Walk(Module& module, const Visit& visit);

  Origin Of(const Use& use) const;
  Origin Field(const Origin& component, std::string_view name) const;
  size_t depth() const { return scopes_.size(); }

 private:
  absl::Status WalkBody(Node& node, const Visit& visit);
  void Define(Node& node);

  std::vector<std::map<std::string_view, Origin>> scopes_;
  std::map<std::pair<const Node*, std::string_view>, Origin> fields_;
};

// The width of the elements of an alloc or a create_mem.
int64_t DataBitsOf(const Node& node);

// "FILE:LINE:COLUMN: message"
absl::Status ErrorAt(const Module& module, const Node& node, std::string_view message);

}  // namespace accelstat::equeue
