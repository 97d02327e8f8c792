#include "firmware-sim/workload/dims.h"

#include <algorithm>

#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kMaxDimsShown = 10;

// As a shell takes it: names such as "past + 1" need quotes.
std::string DimFlag(const std::string& name) {
  const bool plain = std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_.:/-").find(static_cast<char>(c)) != std::string_view::npos;
  });
  return "--dim " + (plain && name.size() <= 256 ? name : Quote(name)) + "=N";
}

}  // namespace

absl::Status ParseDims(std::string_view text, DimValues& values) {
  while (!text.empty()) {
    // A name may have commas, as in "max(a, b)", so an item ends at the first one after its '='.
    const size_t equals = text.find('=');
    const std::string_view item = text.substr(0, text.find(',', equals));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
    const std::string name(Trim(item.substr(0, equals)));
    if (equals == std::string_view::npos || name.empty()) {
      return Invalid("{} is not NAME=N", Quote(item));
    }
    const std::optional<int64_t> value = ParseInteger<int64_t>(Trim(item.substr(equals + 1)));
    if (!value || *value < 0 || *value > kMaxDim) {
      return Invalid("{}: the size must be a whole number from 0 to {}", Quote(item), kMaxDim);
    }
    if (values.emplace(name, *value).first->second != *value) {
      return Invalid("{} is given two different sizes", Quote(name));
    }
    if (values.size() > kMaxDims) return Invalid("more than the limit of {} names", kMaxDims);
  }
  return absl::OkStatus();
}

std::optional<int64_t> Dims::Find(std::string_view name) {
  if (asked_.size() < kMaxDims) asked_.emplace(name);
  auto found = values_.find(std::string(name));
  if (found == values_.end()) {
    found = std::ranges::find_if(values_, [name](const auto& value) {
      return value.first.size() == name.size() && Lower(value.first) == Lower(name);
    });
  }
  if (found == values_.end()) return std::nullopt;
  used_.insert(found->first);
  return found->second;
}

std::vector<std::string> Dims::UnusedWarnings() const {
  std::vector<std::string> warnings;
  for (const auto& [name, value] : values_) {
    if (used_.contains(name)) continue;
    const std::string advice =
        asked_.empty() ? "its sizes are all fixed" : Suggest(name, {asked_.begin(), asked_.end()});
    warnings.push_back(fmt::format("no size is named {}; {}", Quote(name), Printable(advice)));
  }
  return warnings;
}

std::string DimFlags(const std::vector<std::string>& names) {
  return JoinFirst(names, kMaxDimsShown, " ", DimFlag) + " (in a scenario, dims)";
}

absl::Status MissingDims(const std::vector<std::string>& names) {
  return Invalid("the size {} is symbolic; give {}", Quote(names.front()), DimFlags(names));
}

}  // namespace accelstat
