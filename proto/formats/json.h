// All JSON that we write is built as a JsonValue, and turned into text by JsonText.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace google::protobuf {
class Message;
}

namespace accelstat {

// Include <nlohmann/json.hpp> to build one. An object keeps its keys in the order of insertion, and
// finds a key by linear search.
using JsonValue = nlohmann::ordered_json;

// ASCII, on one line unless `indent` is given, with no newline at its end. Bytes that are not UTF-8
// become U+FFFD, where JsonValue::dump would throw.
std::string JsonText(const JsonValue& value, int indent = -1);

// Unlike protobuf's own mapping, this keeps snake_case keys, writes 64-bit integers as numbers, and
// includes zeros, which is what jq and shell scripts want.
JsonValue MessageJson(const google::protobuf::Message& message);

// JsonText of MessageJson.
std::string ToJson(const google::protobuf::Message& message);

// Adds a member in constant time, for objects with thousands. `key` must be new.
void AppendMember(JsonValue& object, std::string key, JsonValue value);

}  // namespace accelstat
