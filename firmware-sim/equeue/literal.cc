#include "firmware-sim/equeue/literal.h"

#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

// A list of integers is a shape. Of any other list only the maps are kept.
Literal ReadList(Scanner& in, const Attributes& aliases, size_t depth) {
  Literal list;
  bool shape = true;
  in.List("[", "]", [&] {
    Literal item;
    if (in.Peek() == '%') {
      in.Name('%');
    } else {
      item = ReadLiteral(in, aliases, depth + 1);
    }
    shape = shape && item.number && item.sides.empty() && list.sides.size() < kMaxRank;
    if (shape) list.sides.push_back(item.number.value_or(0));
    if (item.maps.size() == 1 && list.maps.size() < kMaxRank) list.maps.push_back(item.maps[0]);
  });
  if (!shape) list.sides.clear();
  if (!list.sides.empty()) list.number = ProductOfSides(list.sides);
  return list;
}

Literal ReadDense(Scanner& in, const Attributes& aliases, size_t depth) {
  in.Expect("<");
  Literal dense = ReadLiteral(in, aliases, depth + 1);
  in.Expect(">");
  in.Expect(":");
  const std::vector<int64_t> count = SidesOfType(in.SkipType(), "tensor<");
  if (dense.number && dense.sides.empty()) {
    // MLIR prints [4, 4] as dense<4> : tensor<2xi64>.
    dense.sides.assign(count.empty() ? 1 : std::clamp<int64_t>(count[0], 1, kMaxRank),
                       *dense.number);
    if (dense.sides.size() > 1) dense.number = ProductOfSides(dense.sides);
  }
  return dense;
}

Literal ReadAlias(Scanner& in, const Attributes& aliases) {
  const Place place = in.place();
  const std::string_view name = in.Name('#');
  if (const auto found = aliases.find(name); found != aliases.end()) return found->second;
  in.Fail(place, "{} is not defined; aliases come before the module", name);
  return {};
}

}  // namespace

Literal ReadLiteral(Scanner& in, const Attributes& aliases, size_t depth) {
  const Place place = in.place();
  const size_t start = in.offset();
  Literal literal;
  if (!in.CheckDepth(depth)) return literal;
  if (in.Peek() == '"') {
    literal.text = in.String();
  } else if (in.Peek() == '[') {
    literal = ReadList(in, aliases, depth);
  } else if (in.Peek() == '#') {
    literal = ReadAlias(in, aliases);
  } else if (in.Take("dense")) {
    literal = ReadDense(in, aliases, depth);
  } else if (in.Take("affine_map")) {
    literal.maps.push_back(std::make_shared<AffineMap>(ReadAffineMap(in)));
  } else {
    if (!in.Take("true") && !in.Take("false")) literal.number = in.Number();
    if (in.Take(":")) in.SkipType();
  }
  literal.place = place;
  literal.spelling = in.Since(start);
  return literal;
}

int64_t ProductOfSides(const std::vector<int64_t>& sides) {
  int64_t product = 1;
  for (const int64_t side : sides) {
    if (side <= 0) return 0;
    product = side > kMaxElements / product ? kMaxElements + 1 : product * side;
  }
  return product;
}

std::vector<int64_t> SidesOfType(std::string_view types, std::string_view kind) {
  std::vector<int64_t> sides;
  const size_t at = types.rfind(kind);
  if (at == std::string_view::npos) return sides;
  std::string_view rest = types.substr(at + kind.size());
  for (size_t x = rest.find('x'); x != std::string_view::npos; x = rest.find('x')) {
    const std::string_view word = Trim(rest.substr(0, x));
    if (word == "?" || sides.size() == kMaxRank) return {};
    const std::optional<int64_t> side = ParseInteger<int64_t>(word);
    if (!side) break;
    sides.push_back(*side);
    rest.remove_prefix(x + 1);
  }
  return sides;
}

std::optional<int64_t> BitsOfType(std::string_view type) {
  type = Trim(type.substr(0, type.find_first_of(",>")));
  return ParseInteger<int64_t>(type.substr(type.find_last_not_of("0123456789") + 1));
}

}  // namespace accelstat::equeue
