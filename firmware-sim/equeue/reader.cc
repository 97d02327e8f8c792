#include "firmware-sim/equeue/reader.h"

#include <algorithm>

#include "firmware-sim/equeue/gzip.h"
#include "proto/base/text.h"
#include "proto/base/text_decoder.h"

namespace accelstat::equeue {

absl::StatusOr<std::string> ProgramText(std::string_view bytes, std::string_view file,
                                        size_t max_bytes) {
  if (bytes.size() > max_bytes) {
    return Invalid("{}: larger than the limit of {} bytes", Printable(file), max_bytes);
  }
  if (!IsGzip(bytes)) return DecodeText(bytes, file);
  const absl::StatusOr<std::string> inflated = Gunzip(bytes, max_bytes);
  ACCEL_TRY(At(Printable(file), inflated.status()));
  return DecodeText(*inflated, file);
}

void CheckCount(Scanner& in, const Node& node, std::string_view what, size_t got, size_t wanted) {
  if (got == wanted) return;
  in.Fail(node.place, "{} has the wrong number of {}: {}, not {}", node.spec->mnemonic(), what, got,
          wanted);
}

Attributes Reader::Read() {
  Aliases();
  const bool in_module = in_.Take("module");
  if (in_module) {
    if (in_.Peek() == '@') in_.Name('@');
    in_.Expect("{");
  }
  Graph();
  if (in_module) in_.Expect("}");
  if (!in_.at_end()) in_.Expected("the end of the file");
  return std::move(aliases_);
}

void Reader::Aliases() {
  while (in_.Peek() == '#') {
    const Place place = in_.place();
    const std::string_view name = in_.Name('#');
    in_.Expect("=");
    Literal value = Value();
    // Aliases are printed in the order of their names, so one must not depend on another.
    if (!value.text && value.spelling.find('#') != std::string_view::npos) {
      in_.Fail(value.place, "an alias cannot name another");
    }
    in_.Charge(2 * sizeof(Literal) +
               4 * sizeof(int64_t) * (value.sides.size() + value.maps.size()));
    if (!aliases_.emplace(name, std::move(value)).second) {
      in_.Fail(place, "{} is already defined", name);
    }
  }
}

void Reader::Graph() {
  Node graph{&kGraphSpec, false, in_.place()};
  if (!in_.Take("func") && !in_.Take("func.func")) in_.Expected("'func @graph'");
  in_.Expect("@graph");
  Parameters(graph);
  if (in_.Take("->")) graph.type = in_.SkipType();
  in_.Expect("{");
  Body(graph);
  if (in_.ok()) visitor_.Add(std::move(graph));
}

// Up to and including the closing brace. The return or yield at the end may be left out.
void Reader::Body(const Node& node) {
  if (!in_.CheckDepth(depth_)) return;
  ++depth_;
  visitor_.Open(node);
  const bool returns = node.kind() == OpKind::kLaunch;
  while (in_.ok() && in_.Peek() != '}') {
    Place place;
    const OpSpec* op = Operation(place);
    if (op == nullptr || (op->kind != OpKind::kReturn && op->kind != OpKind::kYield)) continue;
    if (returns != (op->kind == OpKind::kReturn)) {
      const std::string_view dialect = node.spec->name.substr(0, node.spec->name.find('.'));
      in_.Fail(place, "this block ends with {}",
               returns ? "return" : fmt::format("{}.yield", dialect));
    }
    break;
  }
  in_.Expect("}");
  --depth_;
}

// Reads one op, and says which it was and where. Null after an error.
const OpSpec* Reader::Operation(Place& place) {
  const size_t outer_names = names_;
  Node node;
  node.results = Results();
  node.place = place = in_.place();
  if (++ops_ > kMaxProgramOps) in_.Fail(place, "more than the limit of {} ops", kMaxProgramOps);
  node.generic = in_.Peek() == '"';
  const OpSpec* spec = FindOp(node.generic ? in_.String() : in_.Word("an op or '}'"), place, in_);
  if (spec == nullptr) return nullptr;
  node.spec = spec;
  if (node.generic) {
    GenericForm(node);
  } else {
    CustomForm(node);
  }
  names_ = outer_names;
  if (!in_.ok()) return nullptr;
  visitor_.Add(std::move(node));
  return spec;
}

void Reader::GenericForm(Node& node) {
  if (node.spec->form >= Form::kFirstCustomOnly) {
    return in_.Fail(node.place, "write {} in its own syntax, without quotes", node.spec->name);
  }
  UsesBetween("(", node.operands, ")");
  if (node.spec->has_body()) {
    in_.Expect("(");
    in_.Expect("{");
    BlockLabel(node);
    Body(node);
    in_.Expect(")");
  }
  AttributeList(node);
  in_.Expect(":");
  node.type = in_.SkipType();
}

// "^bb0(%x: f32):", if it is there.
void Reader::BlockLabel(Node& node) {
  if (in_.Peek() != '^') return;
  in_.Name('^');
  if (in_.Peek() == '(') Parameters(node);
  in_.Expect(":");
}

void Reader::AttributeList(Node& node) {
  if (in_.Peek() != '{') return;
  const OpSpec& spec = *node.spec;
  const std::vector<std::string_view> known = Split(spec.attributes, ' ');
  in_.List("{", "}", [&] {
    const Place place = in_.place();
    const std::string_view key = in_.Word("an attribute");
    if (std::count(known.begin(), known.end(), key) == 0) {
      in_.Fail(
          place, "{} has no attribute {}; {}", spec.name, Quote(key),
          spec.attributes.empty() ? "it takes none" : Suggest(key.substr(0, kMaxNameBytes), known));
    }
    in_.Expect("=");
    if (!node.attributes.emplace(key, Value()).second) {
      in_.Fail(place, "{} is given twice", Quote(key));
    }
  });
}

void Reader::CountName() {
  if (++names_ <= kMaxOperands) return;
  in_.Fail(in_.place(), "an op has at most {} operands and names, with those of the ops around it",
           kMaxOperands);
}

Definition Reader::Declare() {
  CountName();
  const Place place = in_.place();
  return {in_.Name('%'), {}, 1, place};
}

void Reader::Parameters(Node& node) {
  in_.List("(", ")", [&] {
    node.parameters.push_back(Declare());
    in_.Expect(":");
    node.parameters.back().type = in_.SkipType();
  });
}

std::vector<Definition> Reader::Results() {
  std::vector<Definition> results;
  if (in_.Peek() != '%') return results;
  do {
    results.push_back(Declare());
    const int64_t count = in_.Take(":") ? in_.Integer() : 1;
    if (count < 1 || count > int64_t{kMaxProgramValues}) {
      in_.Fail(results.back().place, "an op has 1 to {} results", kMaxProgramValues);
    }
    results.back().count = static_cast<uint32_t>(count);
  } while (in_.Take(","));
  in_.Expect("=");
  return results;
}

Use Reader::ReadUse() {
  CountName();
  const Place place = in_.place();
  const std::string_view name = in_.Name('%');
  const int64_t index = in_.Take("#") ? in_.Integer() : 0;
  if (index < 0 || index > UINT32_MAX) in_.Fail(place, "{} has no result #{}", name, index);
  return {name, static_cast<uint32_t>(index), place};
}

void Reader::Uses(std::vector<Use>& uses) {
  if (in_.Peek() != '%') return;
  do {
    uses.push_back(ReadUse());
  } while (in_.Take(","));
}

void Reader::UsesBetween(std::string_view open, std::vector<Use>& uses, std::string_view close) {
  in_.Expect(open);
  Uses(uses);
  in_.Expect(close);
}

}  // namespace accelstat::equeue
