#include <poll.h>
#include <sys/socket.h>

#include <deque>

#include "tests/e2e/harness/greedy.h"

namespace accelstat {
namespace {

using accel::v1::Request;
using ErrorMessage = accel::v1::Error;

Request GetRequest(const std::string& name, uint64_t id = 1) {
  Request request;
  request.set_id(id);
  request.mutable_get()->set_name(name);
  return request;
}

TEST(Socket, PipelinedRequestsAreAnsweredInOrder) {
  const TestDaemon daemon("--no-mount --speed 0 --max-age 0");
  Client client = daemon.Connect();
  Must(client.Advance(std::chrono::seconds(1)));
  Request clear;
  clear.mutable_clear()->set_name("inference_count");
  const uint64_t before = client.Send(GetRequest("inference_count"));
  client.Send(clear);
  uint64_t after = 0;
  for (int i = 0; i < 2000; ++i) after = client.Send(GetRequest("inference_count"));
  EXPECT_EQ(Must(client.Receive(after, std::nullopt)).file().text(), "0\n");
  EXPECT_EQ(std::stoull(Must(client.Receive(before)).file().text()),
            Must(client.Snapshot()).metrics().at("inference_count"));
}

TEST(Socket, ErrorsAreTypedAndLeaveTheConnectionUsable) {
  const TestDaemon daemon("--no-mount --idle");
  Client client = daemon.Connect();
  EXPECT_TRUE(absl::IsNotFound(client.Get("tpu_usag").status()));
  EXPECT_TRUE(absl::IsNotFound(client.Snapshot(1).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(client.Clear("tpu_utilization")));
  EXPECT_TRUE(absl::IsUnimplemented(client.Call({}).status()));
  EXPECT_EQ(Must(client.Devices()).devices(0).chip(), "janeiro");
}

TEST(Socket, EveryCallIsKnownAndOnlyTheDocumentedOnesAreForAdmins) {
  SKIP_UNLESS_ROOT();
  const TestDaemon daemon("--no-mount --idle");
  const auto* calls = Request::descriptor()->FindOneofByName("call");
  std::vector<std::string> denied;
  for (int i = 0; i < calls->field_count(); ++i) {
    Request request;
    Request::GetReflection()->MutableMessage(&request, calls->field(i));
    const absl::Status status = ConnectAs(kModestUid, daemon).Call(request).status();
    EXPECT_FALSE(absl::IsUnimplemented(status)) << calls->field(i)->name();
    if (absl::IsPermissionDenied(status)) denied.emplace_back(calls->field(i)->name());
  }
  EXPECT_THAT(denied,
              testing::UnorderedElementsAre("reset_peak", "clear", "inject", "record", "advance",
                                            "backup", "label", "use", "end_use"));
}

TEST(Socket, ABadFrameCostsOnlyItsConnection) {
  const TestDaemon daemon("--no-mount --idle");
  Client bystander = daemon.Connect();
  using namespace std::string_literals;
  for (const auto& [bytes, code] :
       {std::pair("\x01\x00\x00\x01"s, ErrorMessage::OUT_OF_RANGE),
        std::pair("\0\0\0\2\xff\xff"s, ErrorMessage::INVALID_ARGUMENT)}) {
    const RawSocket socket(daemon.socket());
    socket.Write(Frame(GetRequest("inference_count")) + bytes);
    EXPECT_EQ(socket.Read().value().file().text(), "0\n");
    EXPECT_EQ(socket.Read().value().error().code(), code);
    EXPECT_FALSE(socket.Read());
  }
  EXPECT_EQ(Must(bystander.Get("inference_count")).text(), "0\n");
}

TEST(Socket, AnswersAClientThatHasShutItsSendingSide) {
  const TestDaemon daemon("--no-mount --idle --max-age 0");
  const RawSocket socket(daemon.socket());
  socket.Write(Frame(GetRequest("inference_count", 77)));
  shutdown(socket.fd(), SHUT_WR);
  EXPECT_EQ(socket.Read().value().id(), 77u);
  EXPECT_FALSE(socket.Read());
}

TEST(Socket, LargeRepliesComeInPages) {
  const TestDaemon daemon("--no-mount --speed max --scenario many-uids");
  Client client = daemon.Connect();
  Must(client.Wait());
  EXPECT_EQ(Must(client.Snapshot()).uids_size(), 5000);
  EXPECT_EQ(ParseTpuUsage(Must(client.Get("tpu_usage")).text()).size(), 5000u);
  const RawSocket socket(daemon.socket());
  socket.Write(Frame(GetRequest("tpu_usage")));
  EXPECT_TRUE(socket.Read().value().more());
}

TEST(Socket, StopsTakingRequestsFromAClientThatNeverReads) {
  const TestDaemon daemon("--no-mount --speed max --scenario many-uids");
  Client other = daemon.Connect();
  Must(other.Wait());
  const RawSocket deaf(daemon.socket());
  std::string requests;
  for (int i = 0; i < 1000; ++i) requests += Frame(GetRequest("tpu_usage"));
  deaf.Write(requests);
  // Those 1000 replies are 100 MB. Had the daemon made them, it would have reached this request.
  Request clear;
  clear.mutable_clear()->set_name("inference_count");
  deaf.Write(Frame(clear));
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(Must(other.Get("inference_count")).text(), "5000\n");
  while (!deaf.Read().value().has_done()) {
  }
  EXPECT_EQ(Must(other.Get("inference_count")).text(), "0\n");
}

TEST(Socket, ConnectionsAreCappedPerUid) {
  const TestDaemon daemon("--no-mount --idle");
  std::deque<RawSocket> held;
  for (int i = 0; i < 256; ++i) held.emplace_back(daemon.socket());
  EXPECT_TRUE(absl::IsResourceExhausted(daemon.Connect().Devices().status()));
  if (geteuid() == 0) {
    EXPECT_EQ(Output(AsUser(5001) + daemon.Ctl("get inference_count")), "0\n");
  }
  held.pop_back();
  WaitUntil("a connection is taken again", [&] { return daemon.Connect().Devices().ok(); });
}

TEST(Socket, AWatchSendsTheStateAndThenEachChange) {
  const TestDaemon daemon("--no-mount --speed 0");
  Client watcher = daemon.Connect(), driver = daemon.Connect();
  std::vector<uint64_t> seen;
  Must(watcher.Watch(std::chrono::milliseconds(1), [&](const accel::v1::Snapshot& snapshot) {
    const uint64_t count = snapshot.metrics().at("inference_count");
    if (seen.empty()) Must(driver.Advance(std::chrono::seconds(1)));
    seen.push_back(count);
    return seen.size() == 1 || count != Must(driver.Snapshot()).metrics().at("inference_count");
  }));
  EXPECT_EQ(seen.front(), 0u);
  EXPECT_GT(seen.back(), 100u);
  EXPECT_EQ(daemon.CtlJson("watch --count 1")["metrics"]["inference_count"], seen.back());
  EXPECT_TRUE(watcher.Devices().ok());
}

TEST(Socket, ThePythonClientOfTheDocsWorks) {
  const TestDaemon daemon("--no-mount --replay " +
                          SourcePath("tests/data/usage/janeiro-v1-odd.bin"));
  const TempDir dir;
  dir.Write("client.py", CodeBlocks("docs/reference/socket.md", "python").at(0));
  EXPECT_THAT(Output(fmt::format("cd {} && protoc -I{} --python_out=. accel/v1/accel.proto && "
                                 "/usr/bin/python3 client.py {}",
                                 dir.path(), SourcePath("proto"), daemon.socket())),
              HasSubstr("1047 13471920109\n"));  // The sum of that uid's row in the .expected file.
}

}  // namespace
}  // namespace accelstat
