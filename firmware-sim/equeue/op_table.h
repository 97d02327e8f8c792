// Which ops there are, and what their attributes mean.
#pragma once

#include <map>

#include "firmware-sim/equeue/scanner.h"

namespace accelstat::equeue {

struct OpSpec {
  static constexpr uint32_t kAny = UINT32_MAX;

  std::string_view name;
  OpKind kind;
  uint32_t min_operands;
  uint32_t max_operands;
  uint32_t results;
  std::string_view attributes;  // Those that it may have, between spaces.
};

using Attributes = std::map<std::string_view, Literal>;

// Null, with an error in the scanner, if there is none.
const OpSpec* FindOp(std::string_view name, Place place, Scanner& scanner);
void ParseAttributes(const OpSpec& spec, Scanner& scanner, Attributes& attributes);
// Checks them, and fills in the op, which has its operands already.
void ApplyAttributes(const Attributes& attributes, Op& op, Program& program, Scanner& scanner);

}  // namespace accelstat::equeue
