// Makes ops for a module, with names that it does not use yet.
#pragma once

#include <set>

#include "firmware-sim/equeue/ir.h"

namespace accelstat::equeue {

using Block = std::vector<Node>;

class Builder {
 public:
  explicit Builder(Module& module);

  // "%stem", or else "%stem_1" and so on.
  Use NewName(std::string_view stem);

  // From the text of a value, which must be valid.
  Literal Value(std::string text);
  Literal Integer(int64_t number) { return Value(fmt::format("{} : i64", number)); }
  Literal Elements(int64_t count) { return Value(fmt::format("dense<{}> : tensor<1xi64>", count)); }
  static Literal Text(std::string_view text) { return {.text = text}; }

  // Adds an op to the block. It has no result.
  Node& Add(Block& block, std::string_view op, std::vector<Use> operands, std::string_view type,
            Attributes attributes = {});
  // Adds an op, and returns its result, which is named after `stem`.
  Use Compute(Block& block, std::string_view stem, std::string_view op, std::vector<Use> operands,
              std::string_view type, Attributes attributes = {});
  Use GetField(Block& block, const Use& component, std::string_view field, std::string_view type);
  Use Extract(Block& block, std::string_view stem, const Node& splat, const Use& row,
              const Use& column);
  // Of one word.
  void Write(Block& block, const Use& value, std::string_view value_type, const Use& buffer,
             std::string_view buffer_type);

  // An affine.for from 0, as the only op of a block. `role` may be empty.
  Block For(const Use& index, uint64_t end, uint64_t step, std::string_view role, Block body);

 private:
  void NoteNames(const Node& node);

  Module& module_;
  std::set<std::string_view> names_;
  std::map<std::string, uint32_t> suffixes_;
};

// Of an affine.for that a Builder made.
inline Use IndexOf(const Node& loop) { return {loop.parameters[0].name}; }
inline uint64_t EndOf(const Node& loop) { return loop.ranges[0].to.number.value_or(0); }

}  // namespace accelstat::equeue
