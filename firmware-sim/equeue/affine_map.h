// Index arithmetic, as in affine_map<(d0, d1)[s0] -> (d0 * 2 + s0, d1 mod 4)>.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace accelstat::equeue {

class Scanner;

struct AffineExpression {
  enum class Kind : uint8_t { kNumber, kInput, kAdd, kSubtract, kTimes, kFloorDiv, kCeilDiv, kMod };
  struct Term {
    Kind kind;
    int64_t value = 0;  // The number, or which input.
  };

  // None if it overflows, or divides by less than 1.
  std::optional<int64_t> Evaluate(std::span<const int64_t> inputs) const;

  std::vector<Term> terms;  // In postfix order.
};

struct AffineMap {
  size_t dimensions = 0;
  size_t symbols = 0;  // Inputs that come after the dimensions.
  std::vector<AffineExpression> results;
};

// Reads what follows the word "affine_map".
AffineMap ReadAffineMap(Scanner& in);

}  // namespace accelstat::equeue
