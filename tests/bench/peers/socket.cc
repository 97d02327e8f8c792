#include <sys/socket.h>

#include <thread>

#include "proto/base/unix_socket.h"
#include "tests/bench/peers/measure.h"

namespace accelstat {
namespace {

// A round trip within a core is several times faster than one between cores, and the scheduler's
// choice would decide the ratio. So both servers get one core, and the client another.
void RunOnCore(size_t core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) Must(SystemError("needs two cores"));
}

// Answers each request with the bytes that the daemon once gave for it.
class Echo {
 public:
  Echo(const TestDaemon& daemon, const accel::v1::Request& request) : request_(Frame(request)) {
    const RawSocket real(daemon.socket());
    real.Write(request_);
    thread_ = std::jthread([this, reply = std::string(4, '\0') + real.Read()->SerializeAsString()] {
      RunOnCore(1);
      for (char in[256]; recv(ends_.second.get(), in, sizeof in, 0) > 0;)
        send(ends_.second.get(), reply.data(), reply.size(), 0);
    });
  }
  ~Echo() { shutdown(ends_.first.get(), SHUT_RDWR); }

  void Exchange() const { ExchangeWith(ends_.first.get()); }
  void ExchangeWith(int socket) const {
    char in[8192];
    if (send(socket, request_.data(), request_.size(), 0) <= 0 ||
        recv(socket, in, sizeof in, 0) <= 0)
      std::abort();
  }

 private:
  std::string request_;
  std::pair<Fd, Fd> ends_ = Must(SocketPair(SOCK_STREAM));
  std::jthread thread_;
};

}  // namespace

void BenchSocket() {
  const TempDir dir;
  const TestDaemon daemon(
      "--no-mount --scenario " +
          dir.Write("s.toml",
                    "[[tenant]]\nuid = 10000\nuids = 16\nnetwork = 'mobilenet'\nrate = 150"),
      "taskset -c 1");
  cpu_set_t all_cores;
  sched_getaffinity(0, sizeof all_cores, &all_cores);
  RunOnCore(0);
  Client client = daemon.Connect();
  Must(client.Advance(std::chrono::seconds(10)));
  const RawSocket raw(daemon.socket());
  accel::v1::Request get, snapshot;
  get.mutable_get()->set_name("tpu_active_cycles");
  snapshot.mutable_snapshot();
  for (const auto& [name, which, bound] :
       {std::tuple("one value", &get, 1.3), std::tuple("a snapshot of 16 uids", &snapshot, 1.6)}) {
    const accel::v1::Request& request = *which;
    const Echo echo(daemon, request);
    const auto each = Interleave({[&] { echo.ExchangeWith(raw.fd()); }, [&] { echo.Exchange(); },
                                  [&] { Must(client.Call(request)); }},
                                 101, 200);
    Compare(fmt::format("{} over the socket", name), each[0], "echo", each[1], AtMost(bound));
    Compare("the same, built and parsed by the client library", each[2], "echo", each[1]);
  }
  constexpr int kDepth = 256;
  const auto each = Interleave({[&] {
                                  uint64_t last = 0;
                                  for (int i = 0; i < kDepth; ++i) last = client.Send(get);
                                  for (uint64_t id = last - kDepth + 1; id <= last; ++id)
                                    Must(client.Receive(id));
                                },
                                [&] {
                                  for (int i = 0; i < kDepth; ++i) Must(client.Call(get));
                                }},
                               31, 5, kDepth);
  Compare("one value, pipelined 256 deep", each[0], "one at a time", each[1], AtLeast(5));
  sched_setaffinity(0, sizeof all_cores, &all_cores);
}

}  // namespace accelstat
