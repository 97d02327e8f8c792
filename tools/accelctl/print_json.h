// What the commands use to print JSON. It is slow to compile, so include it only in .cc files.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>

#include "proto/formats/json_null.h"

namespace accelstat {

inline void PrintJson(const JsonValue& value) { fmt::print("{}\n", JsonText(value)); }

// An array of `json_of(item)` for each item.
template <typename Items, typename JsonOf>
JsonValue JsonArray(const Items& items, const JsonOf& json_of) {
  JsonValue array = JsonValue::array();
  for (const auto& item : items) array.push_back(json_of(item));
  return array;
}

// Prints the same array, with one item in memory at a time, and no newline.
template <typename Items, typename JsonOf>
void PrintJsonArray(const Items& items, const JsonOf& json_of) {
  fmt::print("[");
  const char* separator = "";
  for (const auto& item : items) {
    fmt::print("{}{}", std::exchange(separator, ","), JsonText(json_of(item)));
  }
  fmt::print("]");
}

// Prints one object as its members are added, for arrays that are too long to build as a value:
//   LongJson().Add({{"runs", 2}}).AddArray("layers", layers, LayerJson).End();
class LongJson {
 public:
  LongJson() { fmt::print("{{"); }

  LongJson& Add(const JsonValue& members) {
    for (const auto& member : members.items()) {
      PrintKey(member.key());
      fmt::print("{}", JsonText(member.value()));
    }
    return *this;
  }

  template <typename Items, typename JsonOf>
  LongJson& AddArray(std::string_view key, const Items& items, const JsonOf& json_of) {
    PrintKey(key);
    PrintJsonArray(items, json_of);
    return *this;
  }

  // For an array whose items come one by one.
  void OpenArray(std::string_view key) {
    PrintKey(key);
    separator_ = "";
    fmt::print("[");
  }
  void AddItem(const JsonValue& item) {
    fmt::print("{}{}", std::exchange(separator_, ","), JsonText(item));
  }
  LongJson& CloseArray() {
    separator_ = ",";
    fmt::print("]");
    return *this;
  }

  void End() { fmt::print("}}\n"); }

 private:
  void PrintKey(std::string_view key) {
    fmt::print("{}{}:", std::exchange(separator_, ","), JsonText(key));
  }

  const char* separator_ = "";
};

}  // namespace accelstat
