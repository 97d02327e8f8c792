#include "firmware-sim/equeue/ir.h"

#include <tuple>

#include "firmware-sim/equeue/reader.h"
#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

class TreeBuilder final : public Reader::Visitor {
 public:
  explicit TreeBuilder(Scanner& in) : in_(in) {}

  void Open(const Node&) override { blocks_.emplace_back(); }

  void Add(Node node) override {
    if (++ops_ > kMaxModuleOps) {
      in_.Fail(node.place, "more than the limit of {} ops for lowering", kMaxModuleOps);
    }
    if (node.spec->has_body()) {
      node.body = std::move(blocks_.back());
      blocks_.pop_back();
    }
    blocks_.back().push_back(std::move(node));
  }

  Node TakeGraph() { return std::move(blocks_[0][0]); }

 private:
  Scanner& in_;
  std::vector<std::vector<Node>> blocks_{1};  // Those that are open; the first is the file.
  size_t ops_ = 0;
};

}  // namespace

bool Node::operator==(const Node& other) const {
  const auto parts = [](const Node& n) {
    return std::tie(n.spec, n.generic, n.results, n.operands, n.attributes, n.type, n.ranges,
                    n.parameters, n.body);
  };
  return parts(*this) == parts(other);
}

const Literal& Node::attribute(std::string_view key) const {
  static const Literal none;
  const auto found = attributes.find(key);
  return found == attributes.end() ? none : found->second;
}

absl::StatusOr<Module> ParseModule(std::string_view bytes, std::string_view file) {
  Module module{Printable(file)};
  ACCEL_ASSIGN(std::string text, ProgramText(bytes, file, kMaxModuleBytes));
  ACCEL_TRY(CompileText(text, file).status());
  Scanner in(module.Keep(std::move(text)), module.file);
  TreeBuilder tree(in);
  module.aliases = Reader(in, tree).Read();
  ACCEL_TRY(in.status());
  module.graph = tree.TakeGraph();
  return module;
}

}  // namespace accelstat::equeue
