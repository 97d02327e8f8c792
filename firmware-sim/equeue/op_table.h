// Which ops there are, and what their attributes mean.
#pragma once

#include "firmware-sim/equeue/literal.h"

namespace accelstat::equeue {

// An op's own syntax, which it has besides MLIR's generic form.
enum class Form : uint8_t {
  kGenericOnly,
  kOperands,
  kConstant,
  kPart,
  kAlloc,
  kLaunch,
  kScfFor,
  kApply,
  kExtract,
  // The rest are not read in the generic form.
  kAffineFor,
  kParallel,
  kLoadOrStore,
  kSubview,
  kReshape,
  kLinalg,
  kFirstCustomOnly = kAffineFor,
};

struct OpSpec {
  static constexpr uint32_t kAny = UINT32_MAX;

  std::string_view mnemonic() const { return name.substr(name.find('.') + 1); }
  bool has_body() const {
    return kind == OpKind::kLaunch || kind == OpKind::kFor || kind == OpKind::kGeneric;
  }

  std::string_view name;
  OpKind kind;
  uint32_t min_operands;
  uint32_t max_operands;
  uint32_t results;
  std::string_view attributes;  // Those that it may have, between spaces.
  Form form = Form::kGenericOnly;
};

// @graph is like a launch on the host.
inline constexpr OpSpec kGraphSpec{"func", OpKind::kLaunch};

// Null if there is none.
const OpSpec* FindOp(std::string_view name);
// Null, with an error in the scanner, if there is none.
const OpSpec* FindOp(std::string_view name, Place place, Scanner& scanner);
// Checks them, and fills in the op, which has its operands already.
void ApplyAttributes(const Attributes& attributes, std::string_view type, Op& op, Program& program,
                     Scanner& scanner);

}  // namespace accelstat::equeue
