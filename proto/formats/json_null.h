// In our JSON, what is unknown is null.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

#include "proto/formats/json.h"

namespace accelstat {

inline JsonValue JsonIf(bool known, JsonValue value) { return known ? std::move(value) : nullptr; }
inline JsonValue TextOrNull(std::string_view text) { return JsonIf(!text.empty(), text); }
template <typename T>
JsonValue OrNull(const std::optional<T>& value) {
  return value ? JsonValue(*value) : JsonValue();
}

}  // namespace accelstat
