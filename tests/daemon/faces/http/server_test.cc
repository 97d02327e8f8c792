#include <arpa/inet.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>

#include "proto/base/file.h"
#include "tests/daemon/faces/http/scrape.h"

namespace accelstat {
namespace {

using testing::StartsWith;

constexpr char kQuiet[] = "--no-mount --idle";

Fd Dial(const HttpDaemon& daemon, const std::string& bytes) {
  Fd fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in to{AF_INET, htons(daemon.port()), {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(connect(fd.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to), 0);
  Must(WriteAll(fd.get(), bytes));
  return fd;
}

std::string Exchange(const HttpDaemon& daemon, const std::string& bytes) {
  return ReadRest(Dial(daemon, bytes).get(), 4096);
}

TEST(Http, AnswersByPathAndMethod) {
  const HttpDaemon daemon(kQuiet);
  EXPECT_THAT(daemon.Curl("/metrics?x=1", "-i"), HasSubstr("text/plain; version=0.0.4"));
  EXPECT_EQ(daemon.Code("/metrics/"), "404");
  EXPECT_THAT(daemon.Curl("/metrics", "-i -d x"),
              AllOf(StartsWith("HTTP/1.1 405"), HasSubstr("Allow: GET, HEAD")));
  EXPECT_EQ(daemon.Code("/metrics", "-X GET -d x"), "413");
  EXPECT_THAT(Exchange(daemon, "hello\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(Exchange(daemon, "HEAD /metrics HTTP/1.0\r\n\r\n"),
              AllOf(StartsWith("HTTP/1.1 200"), testing::EndsWith("\r\n\r\n"),
                    Not(HasSubstr("Length: 0")), Not(HasSubstr("accel_"))));
}

TEST(Http, KeepsAConnectionAndAnswersAPipelineInOrder) {
  const HttpDaemon daemon(kQuiet);
  const Fd client = Dial(daemon, "GET /a HTTP/1.1\r\n\r\nGET /metrics HTTP/1.1\r\n\r\nGET /hea");
  char first = 0;
  ASSERT_EQ(recv(client.get(), &first, 1, MSG_PEEK), 1);
  Must(WriteAll(client.get(), "lthz HTTP/1.1\r\nConnection: close\r\n\r\n"));
  EXPECT_THAT(ReadRest(client.get(), 4096),
              testing::MatchesRegex("HTTP/1.1 404.*HTTP/1.1 200.*# TYPE.*HTTP/1.1 .*accel0: .*"));
}

TEST(Http, ARequestMayHave8KiB) {
  const HttpDaemon daemon(kQuiet);
  for (const size_t bytes : {8192u, 8193u, 100'000u}) {
    std::string request = "GET /metrics HTTP/1.0\r\nX: ";
    request.resize(bytes - 4, 'x');
    EXPECT_THAT(Exchange(daemon, request + "\r\n\r\n"),
                StartsWith(bytes == 8192 ? "HTTP/1.1 200" : "HTTP/1.1 431"));
  }
}

TEST(Http, AnUnfinishedRequestIsDropped) {
  const HttpDaemon daemon(kQuiet);
  const Fd silent = Dial(daemon, ""), second = Dial(daemon, "GET /a HTTP/1.1\r\n\r\nGET /met");
  EXPECT_EQ(ReadRest(silent.get(), 4096), "");
  EXPECT_THAT(ReadRest(second.get(), 4096), testing::EndsWith("/healthz\n"));
}

TEST(Http, IdleClientsMakeWayForAScraper) {
  const HttpDaemon daemon(kQuiet);
  std::vector<Fd> clients;
  for (int i = 0; i < 128; ++i) {
    char byte = 0;
    clients.push_back(Dial(daemon, "GET /a HTTP/1.1\r\n\r\n"));
    ASSERT_EQ(recv(clients.back().get(), &byte, 1, 0), 1);
  }
  EXPECT_EQ(daemon.Code("/metrics"), "200");
  EXPECT_THAT(ReadRest(clients[0].get(), 4096), HasSubstr("404"));
  Must(WriteAll(clients[1].get(), "GET /metrics HTTP/1.0\r\n\r\n"));
  EXPECT_THAT(ReadRest(clients[1].get(), 4096), HasSubstr("# TYPE"));
}

TEST(Http, RepliesThatNobodyReadsAreHeldUpTo32MiB) {
  const TempDir dir;
  Output(
      "seq -f 'tpu_usage uid=%.0f khz=845000 us=1' 65536 | split -l 128 "
      "--filter='echo buffer; cat' | accelctl encode - > " +
      dir / "dump");
  const HttpDaemon daemon("--no-mount --max-uid-series 65536 --replay " + dir / "dump");
  const size_t page = daemon.Curl("/metrics").size(), fit = (size_t{32} << 20) / page;
  ASSERT_GT(page, 65'536u * 50);
  std::vector<Fd> clients;
  for (size_t i = 0; i < fit + 3; ++i) {
    char byte = 0;
    clients.push_back(Dial(daemon, "GET /metrics HTTP/1.0\r\n\r\n"));
    ASSERT_EQ(recv(clients.back().get(), &byte, 1, 0), 1);
  }
  EXPECT_GT(ReadRest(clients.back().get(), 1 << 16).size(), page);
  size_t whole = 1;
  for (const Fd& client : clients) whole += ReadRest(client.get(), 1 << 16).size() > page ? 1 : 0;
  EXPECT_EQ(whole, fit);
}

TEST(Http, OutOfDescriptorsItSleepsAndThenServes) {
  const HttpDaemon daemon(kQuiet);
  const pid_t pid = daemon.process().pid();
  rlimit normal{};
  ASSERT_EQ(prlimit(pid, RLIMIT_NOFILE, nullptr, &normal), 0);
  const rlimit none{3, normal.rlim_max};
  ASSERT_EQ(prlimit(pid, RLIMIT_NOFILE, &none, nullptr), 0);
  const Fd client = Dial(daemon, "GET /metrics HTTP/1.0\r\n\r\n");
  WaitUntil("it says so",
            [&] { return daemon.process().err().find("cannot accept") != std::string::npos; });
  // A loop that spins never gives up the processor of its own accord.
  const uint64_t sleeps = ProcStatus(pid, "voluntary_ctxt_switches");
  WaitUntil("it sleeps", [&] { return ProcStatus(pid, "voluntary_ctxt_switches") > sleeps + 3; });
  ASSERT_EQ(prlimit(pid, RLIMIT_NOFILE, &normal, nullptr), 0);
  EXPECT_THAT(ReadRest(client.get(), 4096), StartsWith("HTTP/1.1 200"));
}

TEST(Listen, APortInUseIsRefusedAndIsFreeAgainAfterAStop) {
  HttpDaemon daemon(kQuiet);
  const std::string address = daemon.address();
  const TempDir dir;
  EXPECT_THAT(
      Shell(fmt::format("acceld {} --socket {} --listen {}", kQuiet, dir / "s", address)).err,
      HasSubstr("cannot listen on " + address + ": Address already in use"));
  Exchange(daemon, "GET /healthz HTTP/1.0\r\n\r\n");
  const Fd still_open = Dial(daemon, "GET /metrics HTTP/1.1\r\n\r\n");
  EXPECT_EQ(daemon.Stop(SIGTERM), 0);
  EXPECT_EQ(HttpDaemon(kQuiet, address).Code("/metrics"), "200");
}

TEST(Listen, AnAddressThatComesUpLaterIsServed) {
  if (Shell("unshare --net true").status != 0) GTEST_SKIP() << "needs a network namespace";
  // The namespace has only a loopback device, which gets the address.
  const TestDaemon daemon(std::string(kQuiet) + " --listen 192.0.2.7:9464",
                          "unshare --net sh -c 'busybox ip link set lo up && exec \"$@\"' - ");
  EXPECT_THAT(daemon.process().err(), HasSubstr("no address 192.0.2.7 yet"));
  const std::string inside = fmt::format("nsenter --net --target {} ", daemon.process().pid());
  Output(inside + "busybox ip address add 192.0.2.7/32 dev lo");
  EXPECT_THAT(Output(inside + "curl -sSf --noproxy '*' http://192.0.2.7:9464/metrics"),
              HasSubstr("accel_"));
}

TEST(Listen, NoHostMeansAll) {
  const HttpDaemon daemon(kQuiet, ":0");
  EXPECT_THAT(daemon.address(), AnyOf(StartsWith("[::]:"), StartsWith("0.0.0.0:")));
  EXPECT_THAT(Exchange(daemon, "GET /metrics HTTP/1.0\r\n\r\n"), StartsWith("HTTP/1.1 200"));
}

TEST(Listen, Ipv6) {
  if (Shell("grep -qw lo /proc/net/if_inet6").status != 0) GTEST_SKIP() << "needs IPv6 loopback";
  EXPECT_EQ(HttpDaemon(kQuiet, "[::1]:0").Code("/metrics"), "200");
}

TEST(Listen, ABadValueIsNamed) {
  const TempDir dir;
  for (const auto& [value, message] : {std::pair{"9464", "not HOST:PORT"},
                                       {"[::1]", "not HOST:PORT"},
                                       {"localhost:65536", "not a port"},
                                       {"localhost:", "not a port"},
                                       {"::1:0", "[IPv6]"},
                                       {"127.0.0:0", "IPv4"}}) {
    const Outcome outcome =
        Shell(fmt::format("acceld {} --socket {} --listen '{}'", kQuiet, dir / "s", value));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace accelstat
