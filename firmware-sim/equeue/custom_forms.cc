// The ops that have a syntax of their own.
#include "firmware-sim/equeue/reader.h"

namespace accelstat::equeue {

void Reader::CustomForm(Node& node) {
  switch (node.spec->form) {
    case Form::kGenericOnly:
      return in_.Fail(node.place, "write this op in the generic form: \"{}\"(...)",
                      node.spec->name);
    case Form::kOperands:
      Uses(node.operands);
      Types(node);
      break;
    case Form::kConstant:
      node.attributes["value"] = Value();
      Types(node);
      break;
    case Form::kPart:
      Part(node);
      break;
    case Form::kAlloc:
      node.operands.push_back(ReadUse());
      in_.Expect(",");
      ShapeAndElement(node);
      Types(node);
      break;
    case Form::kLaunch:
      Launch(node);
      break;
    case Form::kScfFor:
      return ScfFor(node);
    case Form::kApply:
      node.attributes["map"] = MapAndOperands(node.operands);
      return Types(node);
    case Form::kExtract:
      node.operands.push_back(ReadUse());
      UsesBetween("[", node.operands, "]");
      return Types(node);
    case Form::kAffineFor:
      return AffineFor(node);
    case Form::kParallel:
      return AffineParallel(node);
    case Form::kLoadOrStore:
      return LoadOrStore(node);
    case Form::kSubview:
      node.operands.push_back(ReadUse());
      for (const char* key : {"offsets", "sizes", "strides"}) node.attributes[key] = ListValue();
      return Types(node, "to");
    case Form::kReshape:
      node.operands.push_back(ReadUse());
      node.attributes["reassociation"] = ListValue();
      return Types(node, "into");
    case Form::kLinalg:
      return LinalgGeneric(node);
  }
  // EQueue dropped its custom forms, so they are kept as the generic one. They lack its types.
  if (node.spec->name.starts_with("equeue.")) {
    node.generic = true;
    node.type = "() -> ()";
  }
}

// ": a, b", or with a joiner ": a to b". It may be left out.
void Reader::Types(Node& node, std::string_view joiner) {
  if (!in_.Take(":")) return;
  const size_t start = in_.offset();
  do {
    in_.SkipType();
  } while (in_.Take(joiner.empty() ? "," : joiner));
  node.type = in_.Since(start);
}

Literal Reader::ListValue() {
  if (in_.Peek() != '[') in_.Expected("'['");
  return Value();
}

Literal Reader::Label() {
  const Place place = in_.place();
  return {place, {}, in_.Peek() == '"' ? in_.String() : in_.Word("a name")};
}

// "core, AIEngine" or "sram, [64], f32, SRAM". The name may be left out.
void Reader::Part(Node& node) {
  if (node.kind() == OpKind::kCreateMemory) {
    if (in_.Peek() != '[') {
      node.attributes["name"] = Label();
      in_.Expect(",");
    }
    ShapeAndElement(node);
    in_.Expect(",");
    node.attributes["type"] = Label();
  } else {
    node.attributes["type"] = Label();
    if (in_.Take(",")) node.attributes["name"] = std::exchange(node.attributes["type"], Label());
  }
  AttributeList(node);
  Types(node);
}

// "[4, 4], f32"
void Reader::ShapeAndElement(Node& node) {
  node.attributes["shape"] = ListValue();
  in_.Expect(",");
  node.attributes["data"] = Label();
}

// "(%a, %b = %x, %y : types) in (%start, %executor) : types {"
void Reader::Launch(Node& node) {
  std::vector<Use> arguments;
  if (in_.Take("(") && !in_.Take(")")) {
    node.parameters = Results();
    for (Definition& parameter : node.parameters) {
      parameter.count = 1;
      parameter.type = "none";
    }
    Uses(arguments);
    Types(node);
    in_.Expect(")");
  }
  in_.Expect("in");
  UsesBetween("(", node.operands, ")");
  if (node.operands.size() != 2) in_.Fail(node.place, "launch needs 'in (%start, %executor)'");
  node.operands.insert(node.operands.end(), arguments.begin(), arguments.end());
  Types(node);
  in_.Expect("{");
  Body(node);
}

// "%i = %a to %b step %c iter_args(%x = %y) -> (types) {"
void Reader::ScfFor(Node& node) {
  node.parameters.push_back(Declare());
  for (const std::string_view word : {"=", "to", "step"}) {
    in_.Expect(word);
    node.operands.push_back(ReadUse());
  }
  if (in_.Take("iter_args")) {
    in_.List("(", ")", [&] {
      node.parameters.push_back(Declare());
      in_.Expect("=");
      node.operands.push_back(ReadUse());
    });
    in_.Expect("->");
    const std::string_view type = in_.SkipType();
    if (node.parameters.size() > 1) node.type = type;
  }
  in_.Expect("{");
  Body(node);
}

// "#map(%dimensions)[%symbols]"
Literal Reader::MapAndOperands(std::vector<Use>& operands) {
  Literal map = Value();
  if (map.maps.size() != 1) in_.Fail(map.place, "expected a map, such as #map0");
  UsesBetween("(", operands, ")");
  if (in_.Peek() == '[') UsesBetween("[", operands, "]");
  return map;
}

Bound Reader::ReadBound() {
  Bound bound;
  if (in_.Peek() == '%') {
    bound.operands.push_back(ReadUse());
  } else if (in_.Peek() == '-' || (in_.Peek() >= '0' && in_.Peek() <= '9')) {
    bound.number = in_.Integer();
  } else {
    bound.map = MapAndOperands(bound.operands);
  }
  return bound;
}

int64_t Reader::Stride() {
  const Place place = in_.place();
  const int64_t step = in_.Integer();
  if (step <= 0) in_.Fail(place, "the step is {}, but must be positive", step);
  return step;
}

// "%i = 0 to min #map(%a) step 4 {"
void Reader::AffineFor(Node& node) {
  node.parameters.push_back(Declare());
  Range& range = node.ranges.emplace_back();
  in_.Expect("=");
  in_.Take("max");
  range.from = ReadBound();
  in_.Expect("to");
  in_.Take("min");
  range.to = ReadBound();
  if (in_.Take("step")) range.step = Stride();
  in_.Expect("{");
  Body(node);
  AttributeList(node);
}

// "(%i, %j) = (0, 0) to (4, %n) step (1, 2) {"
void Reader::AffineParallel(Node& node) {
  in_.List("(", ")", [&] {
    if (node.parameters.size() == kMaxRank) in_.Fail(node.place, "more than {} indices", kMaxRank);
    node.parameters.push_back(Declare());
  });
  if (node.parameters.empty()) in_.Fail(node.place, "affine.parallel needs an index");
  node.ranges.resize(node.parameters.size());
  const auto for_each_range = [&](const std::function<void(Range&)>& read) {
    in_.Expect("(");
    for (Range& range : node.ranges) {
      if (&range != node.ranges.data()) in_.Expect(",");
      read(range);
    }
    in_.Expect(")");
  };
  in_.Expect("=");
  for_each_range([&](Range& range) { range.from = ReadBound(); });
  in_.Expect("to");
  for_each_range([&](Range& range) { range.to = ReadBound(); });
  if (in_.Take("step")) for_each_range([&](Range& range) { range.step = Stride(); });
  in_.Expect("{");
  Body(node);
}

// "%buffer[%i + 1]" or "%value, %buffer[%i + 1]". Indices do not affect time, so are only kept.
void Reader::LoadOrStore(Node& node) {
  Uses(node.operands);
  if (in_.Peek() != '[') in_.Expected("'['");
  const size_t start = in_.offset();
  in_.SkipBrackets("%");
  node.attributes["indices"].spelling = in_.Since(start);
  node.attributes["size"].number = 1;
  Types(node);
}

// "{attributes} %a, %b { ^bb0(parameters): ... } : types"
void Reader::LinalgGeneric(Node& node) {
  AttributeList(node);
  if (in_.Peek() != '%') in_.Expected("the buffers, as in '%input, %output'");
  Uses(node.operands);
  in_.Expect("{");
  BlockLabel(node);
  Body(node);
  Types(node);
}

}  // namespace accelstat::equeue
