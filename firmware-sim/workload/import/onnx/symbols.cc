#include "firmware-sim/workload/import/onnx/symbols.h"

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "firmware-sim/workload/import/onnx/bounds.h"
#include "proto/base/text.h"

namespace accelstat::onnx_import {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;
using Words = std::initializer_list<std::string_view>;

constexpr size_t kMaxPlaceBytes = 200;

using FindSymbol = absl::FunctionRef<std::optional<int64_t>(std::string_view name)>;

// Recursive descent, in which NaN stands for any failure.
class SizeParser {
 public:
  SizeParser(std::string_view text, FindSymbol find) : rest_(text), find_(find) {}

  double Whole() {
    const double value = Sum();
    return Take("") && rest_.empty() ? value : NAN;
  }

 private:
  bool Take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  double Sum() {
    for (double value = Product();;) {
      if (Take("+")) {
        value += Product();
      } else if (Take("-")) {
        value -= Product();
      } else {
        return value;
      }
    }
  }

  double Product() {
    for (double value = Factor();;) {
      if (Take("*")) {
        value *= Factor();
      } else if (Take("//")) {
        value = std::floor(value / Divisor());
      } else if (Take("/")) {
        value /= Divisor();
      } else {
        return value;
      }
    }
  }

  double Divisor() {
    const double value = Factor();
    return value == 0 ? NAN : value;
  }

  double Factor() {
    if (Take("-")) return -Factor();
    const auto end = std::ranges::find_if(
        rest_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c != '.'; });
    const std::string_view word(rest_.begin(), end);
    rest_.remove_prefix(word.size());
    if (Take("(")) return Call(Lower(word));
    std::optional<int64_t> value = ParseInteger<int64_t>(word);
    if (!value && !word.empty()) value = find_(word);
    return value ? static_cast<double>(*value) : NAN;
  }

  // Plain brackets are a function with no name.
  double Call(std::string_view function) {
    const double a = Sum(), b = Take(",") ? Sum() : a;
    if (!Take(")") || std::isnan(b)) return NAN;
    if (function == "floor") return std::floor(a);
    if (function == "ceiling" || function == "ceil") return std::ceil(a);
    if (function == "min") return std::min(a, b);
    if (function == "max") return std::max(a, b);
    return function.empty() ? a : NAN;
  }

  std::string_view rest_;
  FindSymbol find_;
};

// The value of a size such as "past + 1" or "floor(height/2 - 1/2) + 1". It may have whole numbers,
// symbols, + - * / //, brackets, floor, ceiling, min and max. Nothing if `text` is something else,
// a symbol is not found, or the result is not from 0 to kMaxDim.
std::optional<int64_t> EvaluateSize(std::string_view text, FindSymbol find) {
  if (text.size() > kMaxSymbolBytes) return std::nullopt;
  const double value = SizeParser(text, find).Whole();
  if (!(value >= 0 && value <= kMaxDim)) return std::nullopt;
  return static_cast<int64_t>(value);
}

bool IsOneOf(std::string_view name, Words words) {
  return std::ranges::count(words, Lower(name)) > 0;
}

bool Mentions(std::string_view name, Words words) {
  const std::string lower = Lower(name);
  return std::ranges::any_of(
      words, [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

bool IsUnnamed(std::string_view name) {
  return name.size() > kMaxSymbolBytes ||
         IsOneOf(name, {"", "?", "*", "-1", "none", "null", "unk", "unknown"});
}

bool SaysBatch(std::string_view name) { return Mentions(name, {"batch"}); }
bool HintsBatch(std::string_view name) { return IsOneOf(name, {"n", "b", "bs"}); }

bool SaysLength(std::string_view name) {
  return IsOneOf(name, {"t", "l", "h", "w"}) ||
         Mentions(name, {"seq", "len", "time", "step", "frame", "token", "height", "width"});
}

std::optional<int> BatchAxis(const google::protobuf::RepeatedPtrField<Dimension>& dims) {
  for (const auto names_it : {SaysBatch, HintsBatch}) {
    for (int axis = 0; axis < dims.size(); ++axis) {
      if (names_it(dims[axis].dim_param())) return axis;
    }
  }
  if (dims.size() < 2 || SaysLength(dims[0].dim_param())) return std::nullopt;
  return 0;
}

bool IsFixed(const Dimension& dim) { return dim.has_dim_value() && dim.dim_value() >= 0; }

// What follows `prefix` in `name`, or nothing if it starts otherwise.
std::string_view After(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) ? name.substr(prefix.size()) : "";
}

bool MayBeDerived(std::string_view name) {
  return name.find_first_of("+-*/(") != std::string_view::npos || name.starts_with("total_") ||
         ParseInteger<int64_t>(name).has_value();
}

}  // namespace

void Symbols::AddUses(const onnx::ValueInfoProto& info, size_t input, std::vector<Use>& uses) {
  const auto& dims = info.type().tensor_type().shape().dim();
  const std::optional<int> batch_axis = BatchAxis(dims);
  for (int axis = 0; axis < dims.size(); ++axis) {
    const bool batch = axis == batch_axis;
    // Some converters write a dynamic batch as 0.
    if (IsFixed(dims[axis]) && !(batch && dims[axis].dim_value() == 0)) continue;
    const std::string& name = dims[axis].dim_param();
    // In "n x 3 x n x n" one name stands for all that is dynamic. The batch must part from the
    // sides, and whichever the name does not suit loses it.
    const bool shared = dims.size() > 2 && batch_axis && name == dims[*batch_axis].dim_param() &&
                        std::ranges::count(dims, name, &Dimension::dim_param) > 1;
    const bool unnamed = IsUnnamed(name) || (shared && batch != SaysBatch(name));
    const std::string place = fmt::format("{}.{}", info.name().substr(0, kMaxPlaceBytes), axis);
    uses.push_back(
        {input, static_cast<size_t>(axis), place, unnamed ? place : name, batch, dims.size() == 1});
  }
}

void Symbols::BindNames(const std::vector<Use>& uses) {
  // A name is a batch only if all its uses say so, apart from lists with one item for each sample.
  std::set<std::string_view> batches;
  for (const Use& use : uses) {
    if (use.batch) batches.insert(use.name);
  }
  for (const Use& use : uses) {
    if (!use.batch && !use.in_list) batches.erase(use.name);
  }
  for (const bool derived : {false, true}) {
    for (const Use& use : uses) {
      if (MayBeDerived(use.name) != derived || sizes_.contains(use.name)) continue;
      const bool may_derive = derived && use.name != use.place && !given_.Find(use.name);
      if (const std::optional<int64_t> size = may_derive ? Derive(use.name) : std::nullopt) {
        sizes_[use.name] = *size;
      } else {
        sizes_[use.name] =
            batches.contains(use.name) ? builder_.Batch(use.name) : builder_.Size(use.name);
      }
    }
  }
}

std::optional<int64_t> Symbols::Derive(const std::string& name) {
  // A decoder's mask covers the past and the new tokens. Exporters call that "total_X", or
  // "past_X + 1" even where X may be more than 1.
  std::string_view step = After(name, "total_");
  if (name.ends_with(" + 1"))
    step = After(std::string_view(name).substr(0, name.size() - 4), "past_");
  const auto now = sizes_.find(step), past = sizes_.find("past_" + std::string(step));
  if (now != sizes_.end() && past != sizes_.end()) return now->second + past->second;

  // A symbol that is missing from the inputs may still be given. Until it is, ask for the whole.
  return EvaluateSize(name, [&](std::string_view symbol) -> std::optional<int64_t> {
    if (const auto found = sizes_.find(symbol); found != sizes_.end()) return found->second;
    if (!given_.Find(symbol)) return std::nullopt;
    return sizes_[std::string(symbol)] = builder_.Size(std::string(symbol));
  });
}

// An input that is one integer may choose a branch or a size, so its value can be given too.
void Symbols::BindValue(const std::string& name, Tensor& input) {
  const auto set = [&](int64_t value) {
    input.values = std::make_shared<const Values>(1, static_cast<double>(value));
  };
  if (given_.Find(name)) {
    set(builder_.Size(name));
  } else if (name == "use_cache_branch") {  // Of a merged decoder. "pasu" sorts after "past...".
    set(std::any_of(sizes_.lower_bound("past"), sizes_.lower_bound("pasu"),
                    [](const auto& size) { return size.second > 0 && !MayBeDerived(size.first); }));
  } else {
    unset_input_ = name;
  }
}

absl::StatusOr<std::vector<Tensor>> Symbols::BindInputs(
    const std::vector<const onnx::ValueInfoProto*>& inputs) {
  if (inputs.size() > kMaxInputs) return Invalid("more than the limit of {} inputs", kMaxInputs);
  const auto place = [&](size_t i) { return "input " + Quote(inputs[i]->name()); };
  std::vector<Shape> shapes(inputs.size());
  std::vector<Use> uses;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const Dimension& dim : inputs[i]->type().tensor_type().shape().dim()) {
      shapes[i].push_back(IsFixed(dim) ? dim.dim_value() : 1);
    }
    ACCEL_TRY(At(place(i), CheckShape(shapes[i])));
    AddUses(*inputs[i], i, uses);
  }
  // A size that is given by its place overrides its name, which may be shared by accident.
  for (Use& use : uses) {
    if (use.name == use.place || !given_.Find(use.place)) continue;
    ambiguous_.insert(use.name);
    use.name = use.place;
  }
  BindNames(uses);
  ACCEL_TRY(builder_.CheckDims());
  for (const Use& use : uses) shapes[use.input][use.axis] = sizes_[use.name];

  std::vector<Tensor> tensors(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& type = inputs[i]->type().tensor_type();
    tensors[i].type = type.elem_type();
    if (!type.has_shape()) {
      tensors[i].loss = Unknown("{}: the file gives it no shape", place(i));
      continue;
    }
    ACCEL_TRY(At(place(i), CheckShape(shapes[i])));
    tensors[i].shape = shapes[i];
    if (IsInteger(type.elem_type()) && shapes[i].size() <= 1 && Elements(shapes[i]) == 1) {
      BindValue(inputs[i]->name(), tensors[i]);
    }
    tensors[i].id = builder_.AddInput(inputs[i]->name(), shapes[i]);
  }
  return tensors;
}

std::optional<Shape> Symbols::Resolve(const onnx::ValueInfoProto& info) const {
  const auto find = [&](std::string_view name) -> std::optional<int64_t> {
    const auto found = sizes_.find(name);
    if (found == sizes_.end() || ambiguous_.contains(name)) return std::nullopt;
    return found->second;
  };
  const auto& type = info.type().tensor_type();
  if (!type.has_shape()) return std::nullopt;
  Shape shape;
  for (const Dimension& dim : type.shape().dim()) {
    std::optional<int64_t> size = IsFixed(dim) ? dim.dim_value() : find(dim.dim_param());
    if (!size) size = EvaluateSize(dim.dim_param(), find);
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  if (!CheckShape(shape).ok()) return std::nullopt;
  return shape;
}

}  // namespace accelstat::onnx_import
