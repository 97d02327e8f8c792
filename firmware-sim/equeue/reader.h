// The syntax of a program. It hands over one op at a time, so that a large program can be compiled
// without its tree ever being in memory.
#pragma once

#include "firmware-sim/equeue/ir.h"

namespace accelstat::equeue {

// `bytes`, inflated if need be, as UTF-8 with "\n" line ends.
absl::StatusOr<std::string> ProgramText(std::string_view bytes, std::string_view file,
                                        size_t max_bytes);
absl::StatusOr<Program> CompileText(std::string_view text, std::string_view file);

// Fails the scanner unless `got` is `wanted`.
void CheckCount(Scanner& in, const Node& node, std::string_view what, size_t got, size_t wanted);

class Reader {
 public:
  // It is not called once the scanner has an error.
  class Visitor {
   public:
    virtual ~Visitor() = default;
    // An op with a body, up to that body. @graph is the first.
    virtual void Open(const Node& node) = 0;
    // Any op, once it has ended. The ops of its body were added before, and are not in it.
    virtual void Add(Node node) = 0;
  };

  Reader(Scanner& in, Visitor& visitor) : in_(in), visitor_(visitor) {}

  // Returns the aliases. An error is left in the scanner.
  Attributes Read();

 private:
  // In reader.cc: the structure, and the generic form.
  void Aliases();
  void Graph();
  void Body(const Node& node);
  const OpSpec* Operation(Place& place);
  void GenericForm(Node& node);
  void BlockLabel(Node& node);
  void AttributeList(Node& node);
  void CountName();
  Definition Declare();
  void Parameters(Node& node);
  std::vector<Definition> Results();
  Use ReadUse();
  void Uses(std::vector<Use>& uses);
  void UsesBetween(std::string_view open, std::vector<Use>& uses, std::string_view close);
  Literal Value() { return ReadLiteral(in_, aliases_); }

  // In custom_forms.cc: the ops that have a syntax of their own.
  void CustomForm(Node& node);
  void Types(Node& node, std::string_view joiner = {});
  Literal ListValue();
  Literal Label();
  void Part(Node& node);
  void ShapeAndElement(Node& node);
  void Launch(Node& node);
  void ScfFor(Node& node);
  Literal MapAndOperands(std::vector<Use>& operands);
  Bound ReadBound();
  int64_t Stride();
  void AffineFor(Node& node);
  void AffineParallel(Node& node);
  void LoadOrStore(Node& node);
  void LinalgGeneric(Node& node);

  Scanner& in_;
  Visitor& visitor_;
  Attributes aliases_;
  size_t ops_ = 0;
  size_t depth_ = 0;
  size_t names_ = 0;  // In the op being read, and in those around it.
};

}  // namespace accelstat::equeue
