#include "firmware-sim/equeue/affine_map.h"

#include <algorithm>

#include "firmware-sim/equeue/scanner.h"
#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

using TermKind = AffineExpression::Kind;

// Sets a to "a op b". Returns false if that has no 64-bit value.
bool Calculate(int64_t& a, TermKind op, int64_t b) {
  if (op == TermKind::kAdd) return !__builtin_add_overflow(a, b, &a);
  if (op == TermKind::kSubtract) return !__builtin_sub_overflow(a, b, &a);
  if (op == TermKind::kTimes) return !__builtin_mul_overflow(a, b, &a);
  if (b < 1) return false;
  const int64_t rest = a % b;
  if (op == TermKind::kMod) {
    a = rest < 0 ? rest + b : rest;
  } else if (op == TermKind::kFloorDiv) {
    a = a / b - (rest < 0 ? 1 : 0);
  } else {
    a = a / b + (rest > 0 ? 1 : 0);
  }
  return true;
}

class MapReader {
 public:
  explicit MapReader(Scanner& in) : in_(in) {}

  AffineMap Read() {
    in_.Charge(2 * sizeof(AffineMap));
    in_.Expect("<");
    map_.dimensions = Inputs("(", ")");
    if (in_.Peek() == '[') map_.symbols = Inputs("[", "]");
    in_.Expect("->");
    in_.List("(", ")", [&] {
      in_.Charge(3 * sizeof(AffineExpression));
      map_.results.emplace_back();
      Sum(0);
    });
    in_.Expect(">");
    return std::move(map_);
  }

 private:
  size_t Inputs(std::string_view open, std::string_view close) {
    const size_t before = inputs_.size();
    in_.List(open, close, [&] {
      if (inputs_.size() == kMaxRank) in_.Fail(in_.place(), "a map may have {} inputs", kMaxRank);
      inputs_.push_back(in_.Word("a name such as d0"));
    });
    return inputs_.size() - before;
  }

  void Emit(TermKind kind, int64_t value = 0) {
    in_.Charge(3 * sizeof(AffineExpression::Term));
    map_.results.back().terms.push_back({kind, value});
  }

  void Sum(size_t depth) {
    Product(depth);
    while (in_.Peek() == '+' || in_.Peek() == '-') {
      const bool plus = in_.Peek() == '+';
      in_.Expect(plus ? "+" : "-");
      Product(depth);
      Emit(plus ? TermKind::kAdd : TermKind::kSubtract);
    }
  }

  std::optional<TermKind> ProductOperator() {
    if (in_.Take("*")) return TermKind::kTimes;
    if (in_.Take("floordiv")) return TermKind::kFloorDiv;
    if (in_.Take("ceildiv")) return TermKind::kCeilDiv;
    if (in_.Take("mod")) return TermKind::kMod;
    return std::nullopt;
  }

  void Product(size_t depth) {
    Factor(depth);
    while (const std::optional<TermKind> op = ProductOperator()) {
      Factor(depth);
      Emit(*op);
    }
  }

  void Factor(size_t depth) {
    if (!in_.CheckDepth(depth)) return;
    if (in_.Take("(")) {
      Sum(depth + 1);
      in_.Expect(")");
    } else if (in_.Take("-")) {
      Emit(TermKind::kNumber, 0);
      Factor(depth + 1);
      Emit(TermKind::kSubtract);
    } else if (in_.Peek() >= '0' && in_.Peek() <= '9') {
      Emit(TermKind::kNumber, in_.Integer());
    } else {
      const Place place = in_.place();
      const std::string_view name = in_.Word("a number or an input of the map");
      const auto found = std::find(inputs_.begin(), inputs_.end(), name);
      if (found == inputs_.end()) in_.Fail(place, "{} is no input of this map", Quote(name));
      Emit(TermKind::kInput, found - inputs_.begin());
    }
  }

  Scanner& in_;
  std::vector<std::string_view> inputs_;
  AffineMap map_;
};

}  // namespace

std::optional<int64_t> AffineExpression::Evaluate(std::span<const int64_t> inputs) const {
  std::vector<int64_t> stack;
  for (const Term& term : terms) {
    if (term.kind == Kind::kNumber || term.kind == Kind::kInput) {
      stack.push_back(term.kind == Kind::kNumber ? term.value : inputs[term.value]);
      continue;
    }
    const int64_t right = stack.back();
    stack.pop_back();
    if (!Calculate(stack.back(), term.kind, right)) return std::nullopt;
  }
  return stack.back();
}

AffineMap ReadAffineMap(Scanner& in) { return MapReader(in).Read(); }

}  // namespace accelstat::equeue
