// JSON for messages. Unlike protobuf's own mapping it keeps snake_case keys, writes 64-bit integers
// as numbers, and includes zeros, which is what jq and shell scripts want.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace google::protobuf {
class Message;
}

namespace accelstat {

// One line, with no newline at its end.
std::string ToJson(const google::protobuf::Message& message);

// In quotes. Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(std::string_view text);

// What is unknown is null.
inline std::string JsonNumber(bool known, uint64_t number) {
  return known ? std::to_string(number) : "null";
}
inline std::string JsonStringOrNull(std::string_view text) {
  return text.empty() ? "null" : JsonString(text);
}

}  // namespace accelstat
