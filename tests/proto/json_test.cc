#include "proto/formats/json.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "accel/v1/accel.pb.h"

namespace accelstat {
namespace {

TEST(Json, WideIntegersAreNumbers) {
  accel::v1::UidUsage usage;
  usage.set_uid(INT32_MIN);
  usage.add_time_us(0);
  usage.add_time_us(UINT64_MAX);
  EXPECT_EQ(ToJson(usage), R"({"uid":-2147483648,"time_us":[0,18446744073709551615]})");
}

TEST(Json, ZerosAreWrittenAndAbsentMessagesAreNot) {
  EXPECT_EQ(ToJson(accel::v1::UidUsage()), R"({"uid":0,"time_us":[]})");
  accel::v1::Response response;
  EXPECT_EQ(ToJson(response), R"({"id":0,"more":false})");
  response.mutable_error()->set_code(accel::v1::Error::NOT_FOUND);
  EXPECT_EQ(ToJson(response), R"({"id":0,"more":false,"error":{"code":"not_found","message":""}})");
}

TEST(Json, MapsAreObjectsSortedByKey) {
  accel::v1::Cluster cluster;
  EXPECT_EQ(ToJson(cluster), R"({"metrics":{}})");
  for (const char* key : {"b", "a_max", "a"}) (*cluster.mutable_metrics())[key] = 1;
  EXPECT_EQ(ToJson(cluster), R"({"metrics":{"a":1,"a_max":1,"b":1}})");
}

TEST(Json, AnyBytesStayOneString) {
  EXPECT_EQ(JsonText("\"\\\n\x1b"), R"("\"\\\n\u001b")");
  EXPECT_EQ(JsonText(std::string_view("a\0b", 3)), R"("a\u0000b")");
  EXPECT_EQ(JsonText("\xc2\xb5s \xff"), R"("\u00b5s \ufffd")");
  EXPECT_EQ(JsonText({{"z\xff", 1}, {"a", 2}}), R"({"z\ufffd":1,"a":2})");
}

}  // namespace
}  // namespace accelstat
