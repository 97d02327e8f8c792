#include "proto/formats/json.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <map>
#include <nlohmann/json.hpp>

#include "proto/base/text.h"
#include "proto/base/uid.h"

namespace accelstat {
namespace {

using Field = google::protobuf::FieldDescriptor;

// Element `i` of a repeated field, or the value of any other.
JsonValue ValueJson(const google::protobuf::Message& message, const Field* field, int i) {
  const google::protobuf::Reflection& from = *message.GetReflection();
#define ACCEL_GET(Type)                                             \
  (field->is_repeated() ? from.GetRepeated##Type(message, field, i) \
                        : from.Get##Type(message, field))
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return field->name() == "uid" ? ShownUid(ACCEL_GET(Int32)) : ACCEL_GET(Int32);
    case Field::CPPTYPE_INT64:
      return ACCEL_GET(Int64);
    case Field::CPPTYPE_UINT32:
      return ACCEL_GET(UInt32);
    case Field::CPPTYPE_UINT64:
      return ACCEL_GET(UInt64);
    case Field::CPPTYPE_FLOAT:
      return ACCEL_GET(Float);
    case Field::CPPTYPE_DOUBLE:
      return ACCEL_GET(Double);
    case Field::CPPTYPE_BOOL:
      return ACCEL_GET(Bool);
    case Field::CPPTYPE_ENUM:
      return Lower(ACCEL_GET(Enum)->name());
    case Field::CPPTYPE_STRING:
      return ACCEL_GET(String);
    case Field::CPPTYPE_MESSAGE:
      return MessageJson(ACCEL_GET(Message));
  }
#undef ACCEL_GET
  return nullptr;
}

JsonValue FieldJson(const google::protobuf::Message& message, const Field* field) {
  if (!field->is_repeated()) return ValueJson(message, field, 0);
  const google::protobuf::Reflection& from = *message.GetReflection();
  const int size = from.FieldSize(message, field);
  if (!field->is_map()) {
    JsonValue::array_t items;
    items.reserve(static_cast<size_t>(size));
    for (int i = 0; i < size; ++i) items.push_back(ValueJson(message, field, i));
    return items;
  }
  std::map<std::string, JsonValue> sorted;
  for (int i = 0; i < size; ++i) {
    const google::protobuf::Message& entry = from.GetRepeatedMessage(message, field, i);
    const JsonValue key = ValueJson(entry, field->message_type()->map_key(), 0);
    sorted.emplace(key.is_string() ? key.get<std::string>() : key.dump(),
                   ValueJson(entry, field->message_type()->map_value(), 0));
  }
  return sorted;
}

}  // namespace

std::string JsonText(const JsonValue& value, int indent) {
  return value.dump(indent, ' ', true, JsonValue::error_handler_t::replace);
}

JsonValue MessageJson(const google::protobuf::Message& message) {
  const int fields = message.GetDescriptor()->field_count();
  JsonValue::object_t members;
  members.reserve(static_cast<size_t>(fields));  // Growing would copy each member whole.
  for (int i = 0; i < fields; ++i) {
    const Field* field = message.GetDescriptor()->field(i);
    if (field->has_presence() && !message.GetReflection()->HasField(message, field)) continue;
    members.emplace_back(field->name(), FieldJson(message, field));
  }
  return members;
}

std::string ToJson(const google::protobuf::Message& message) {
  return JsonText(MessageJson(message));
}

void AppendMember(JsonValue& object, std::string key, JsonValue value) {
  if (object.is_null()) object = JsonValue::object();
  object.get_ref<JsonValue::object_t&>().emplace_back(std::move(key), std::move(value));
}

}  // namespace accelstat
