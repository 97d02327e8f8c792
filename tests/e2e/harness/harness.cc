#include "tests/e2e/harness/harness.h"

#include <arpa/inet.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include <csignal>

#include "proto/abi/framing.h"
#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/unix_socket.h"

namespace accelstat {

TestDaemon::TestDaemon(const std::string& args, const std::string& prefix) { Start(args, prefix); }

void TestDaemon::Start(const std::string& args, const std::string& prefix) {
  std::string files = args.find("--no-mount") == std::string::npos ? "--mount " + mount() : "";
  if (args.ends_with("--tree")) files = mount();
  process_ = std::make_unique<Process>(
      fmt::format("exec {} acceld --socket {} {} {}", prefix, socket(), args, files));
  process_->WaitForOutput("ready");
}

TestDaemon::~TestDaemon() {
  if (process_->Running()) {
    EXPECT_EQ(Stop(SIGTERM), 0) << process_->err();
  }
  EXPECT_THAT(process_->err(), Not(testing::ContainsRegex("Sanitizer|runtime error")));
  if (IsMounted(mount())) Shell("fusermount3 -uz " + mount());
}

void TestDaemon::WhilePaused(const std::string& commands) const {
  Output(
      fmt::format("kill -STOP {0} && until ! grep -qv '^[0-9]* (.*) T' /proc/{0}/task/*/stat; "
                  "do :; done; ({1}); s=$?; kill -CONT {0}; exit $s",
                  process().pid(), commands));
}

int TestDaemon::Stop(int signal) {
  process_->Signal(signal);
  return process_->Wait();
}

std::string TestDaemon::File(const std::string& path, int device) const {
  return fmt::format("{}/devices/accel{}/{}", mount(), device, path);
}

std::string TestDaemon::Ctl(const std::string& args) const {
  return fmt::format("accelctl --socket {} {}", socket(), args);
}

uint64_t TestDaemon::Number(const std::string& name, uint32_t device) const {
  return std::stoull(Must(Connect().Get(name, device)).text());
}

void TestDaemon::WaitForText(const std::string& name, const std::string& text,
                             uint32_t device) const {
  Client client = Connect();
  WaitUntil(name + " is " + text,
            [&] { return Must(client.Get(name, device)).text() == text + "\n"; });
}

void TestFirmware::Start(const std::string& args) {
  process_ = std::make_unique<Process>(
      fmt::format("exec accel-fwsim --device {} --ledger {} {}", path(), dir_ / "ledger", args));
  process_->WaitForOutput("ready");
}

Json TestFirmware::StopForLedger() {
  process_->Signal(SIGTERM);
  EXPECT_EQ(process_->Wait(), 0) << process_->err();
  const Json ledger = Json::parse(Slurp(dir_ / "ledger"));
  EXPECT_EQ(ledger["version"], 1);
  return ledger["totals"];
}

void ExpectEqualsLedger(Json snapshot, const Json& ledger) {
  snapshot["metrics"].erase("device_utilization");
  snapshot["metrics"].erase("tpu_utilization");
  EXPECT_GT(ledger["metrics"]["inference_count"], 0);
  for (const char* part : {"metrics", "clusters", "frequencies_khz", "threads", "uids"}) {
    EXPECT_EQ(Json::diff(ledger[part], snapshot[part]).dump().substr(0, 500), "[]") << part;
  }
}

std::map<int32_t, uint64_t> ParseTpuUsage(const std::string& text) {
  const auto require = [](bool good, std::string_view line) {
    if (!good) throw std::runtime_error("bad tpu_usage line: " + Quote(line));
  };
  require(text.starts_with("uid: ") && text.ends_with('\n'), text);
  const auto lines = Split(std::string_view(text).substr(0, text.size() - 1), '\n');
  const size_t width = Split(lines[0], ' ').size();
  std::map<int32_t, uint64_t> times;
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const auto cells = Split(line, ' ');
    const auto uid = ParseInteger<int32_t>(cells[0].substr(0, cells[0].size() - 1));
    require(cells.size() == width && cells[0].ends_with(':') && uid &&
                (times.empty() || times.rbegin()->first < *uid),
            line);
    for (const std::string_view cell : std::span(cells).subspan(1)) {
      times[*uid] += ParseInteger<uint64_t>(cell).value();
    }
  }
  return times;
}

accel::v1::LoadNetworkRequest OneLayer(uint32_t m) {
  accel::v1::LoadNetworkRequest network;
  accel::v1::Layer& layer = *network.add_layers();
  layer.set_m(m);
  layer.set_n(512);
  layer.set_k(512);
  return network;
}

std::string ReadRest(int fd, size_t chunk) {
  std::string text, buffer(chunk, '\0');
  while (const size_t got = Must(ReadSome(fd, buffer.data(), chunk))) text.append(buffer, 0, got);
  return text;
}

RawSocket::RawSocket(const std::string& path) : fd_(Must(ConnectUnix(path, SOCK_STREAM))) {}

void RawSocket::Write(const std::string& bytes) const {
  send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::optional<accel::v1::Response> RawSocket::Read() const {
  uint32_t length = 0;
  if (recv(fd(), &length, 4, MSG_WAITALL) != 4) return std::nullopt;
  std::string bytes(ntohl(length), '\0');
  recv(fd(), bytes.data(), bytes.size(), MSG_WAITALL);
  accel::v1::Response response;
  EXPECT_TRUE(response.ParseFromString(bytes));
  return response;
}

std::string Frame(const accel::v1::Request& request) {
  std::string frame;
  AppendFrame(request, frame);
  return frame;
}

}  // namespace accelstat
