// The values of attributes.
#pragma once

#include <map>

#include "firmware-sim/equeue/scanner.h"

namespace accelstat::equeue {

struct Literal {
  // Two are equal if they are printed alike.
  bool operator==(const Literal& other) const {
    return text == other.text && (text || spelling == other.spelling);
  }

  Place place;
  std::optional<int64_t> number;  // An integer, or the product of a shape's sides.
  std::optional<std::string_view> text;
  std::string_view spelling;  // As written, with its type.
  std::vector<int64_t> sides;
  std::vector<std::shared_ptr<const AffineMap>> maps;  // A map, or a list of them.
};

using Attributes = std::map<std::string_view, Literal>;

// Reads one value, with its type if it has one. It may name one of the aliases, as in "#map0".
Literal ReadLiteral(Scanner& in, const Attributes& aliases, size_t depth = 0);

// Saturates just outside the range of valid sizes, so that the op can refuse the result.
int64_t ProductOfSides(const std::vector<int64_t>& sides);
// Of the last type in `types` that starts with `kind`: {4, 8} for "memref<4x8xf32>". Empty if there
// is none, or a side is not a number.
std::vector<int64_t> SidesOfType(std::string_view types, std::string_view kind);
// 32 for "f32", and for "memref<4xf32>".
std::optional<int64_t> BitsOfType(std::string_view type);

}  // namespace accelstat::equeue
