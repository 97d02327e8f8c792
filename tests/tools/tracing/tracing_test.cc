#include <fcntl.h>

#include <csignal>
#include <deque>

#include "accelstat/tracer.h"
#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

std::vector<std::string> DumpsIn(const TempDir& dir) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(dir.path())) {
    if (entry.path().extension() == ".json") paths.push_back(entry.path());
  }
  return paths;
}

constexpr std::string_view kEndOnly = "end\n{\nt = timestamp()\n}\n";

TEST(Tracing, ProbesReadTheSimulationsOwnState) {
  const TestDaemon daemon("--no-mount --idle --speed 0");
  const TempDir dir;
  Client client = daemon.Connect();
  DeviceContext context = Must(DeviceContext::Open(client)),
                other = Must(DeviceContext::Open(client));
  // Counter 0 counts port 0 running, and counter 1 port 1 running; the ports are in0 and in1.
  const Tracer tracer = Must(Tracer::Start(context, R"(
    begin
    {
    write_reg(0x3FF00, 0x0905); write_reg(0x31000, 0x8a8a8686)
    write_reg(0x31020, 0xFFFFFFFF); write_reg(0x31024, 0)
    write_reg(0x100, 0xAB); mask_write_reg(0x100, 0x0F, 0x31)
    t = timestamp()
    }
    jprobe:aie_runtime_control0.asm:uc0:line1-2
    {
    t = timestamp32(); input = read_reg(0x31020); weights = read_reg(0x31024)
    }
    tracepoint:uc0:id7-8
    {
    n = count()
    }
    end
    {
    scratch = read_reg(0x100)
    })",
                                           "script", 1, {dir.path()}));
  const Tracer nosy =
      Must(Tracer::Start(other, "end\n{\na = read_reg(0x100)\n}", "other", 1, {dir.path()}));
  const uint64_t job = Must(context.Submit(Must(context.LoadNetwork(OneLayer())).id()));
  const uint64_t later = Must(other.Submit(Must(other.LoadNetwork(OneLayer())).id()));
  Must(client.Advance(std::chrono::milliseconds(1)));
  Must(context.Wait(job));
  Must(other.Wait(later));

  // At two cycles a nanosecond: resume 500,000 ns, load 16,384 and compute 35,394. The input is
  // 118 x 512 / 8 = 7552 beats, which wraps its counter, and the weights are 32,768.
  const Json dump = Json::parse(Slurp(tracer.path()));
  EXPECT_THAT(dump.begin().key(),
              testing::MatchesRegex("dtrace_dump_ctx_1_run_0_[0-9-]{10}_[0-9-]{15}"));
  EXPECT_EQ(dump.front(), Json::parse(R"({
    "begin": {"t": 1000000},
    "jprobe:aie_runtime_control0.asm:uc0:line1": {"t": 1032768, "input": 4294967295, "weights": 32768},
    "jprobe:aie_runtime_control0.asm:uc0:line2": {"t": 1103556, "input": 7551, "weights": 32768},
    "tracepoint:uc0:id7": {"n": 1}, "tracepoint:uc0:id8": {"n": 0},
    "end": {"scratch": 161}})"));
  EXPECT_EQ(Slurp(tracer.path()),
            nlohmann::ordered_json::parse(Slurp(tracer.path())).dump(4) + "\n");
  EXPECT_EQ(Json::parse(Slurp(nosy.path())).front()["end"]["a"], 0);
}

TEST(Tracing, ReportedBytesEqualTheSimulatorsAlsoAcrossCounterWrap) {
  const TestDaemon daemon("--no-mount --idle --speed max");
  const TempDir files;
  // Each layer moves 4.2 GB each way, so a counter of 8-byte beats wraps in the ninth and the 17th.
  std::string huge = "Layer,M,N,K\n";
  for (int i = 0; i < 20; ++i) huge += "big,33000001,127,127\n";
  for (const std::string& network : {std::string("mobilenet"), files.Write("huge.csv", huge)}) {
    const TempDir dir;
    const Json run = daemon.CtlJson(
        fmt::format("run {} --metrics ddr_bandwidth --dump-dir {}", network, dir.path()));
    const Json report = Json::parse(
        Output(fmt::format("accelctl probes report --json {} --script {}",
                           run["dump"].get<std::string>(), run["script"].get<std::string>())));
    const Json dram = Json::parse(Output("accelctl sim --json " + network))["memories"].back();
    ASSERT_EQ(dram["name"], "dram");
    EXPECT_EQ(report["read_bytes"], dram["read_bytes"]);
    EXPECT_EQ(report["written_bytes"], dram["written_bytes"]);
  }
}

TEST(Tracing, TenThousandInferencesGiveOneFile) {
  const TestDaemon daemon("--no-mount --idle --speed max");
  const TempDir dir;
  Process run(daemon.Ctl(fmt::format("run transformer --count 10000 --probes {} --dump-dir {}",
                                     dir.Write("s.ct", kEndOnly), dir.path())));
  ASSERT_EQ(run.Wait(std::chrono::minutes(4)), 0) << run.err();
  ASSERT_EQ(DumpsIn(dir).size(), 1u);
  EXPECT_EQ(Json::parse(Slurp(DumpsIn(dir)[0])).size(), 10'000u);
}

TEST(Tracing, PerRunGivesAFileEachAndRepeatedNamesKeepEveryValue) {
  const TestDaemon daemon("--no-mount --idle --speed max");
  const TempDir dir;
  const std::string script = dir.Write(
      "s.ct", "tracepoint:uc0:id7\n{\n_ = count()\n_ = count()\nt[2] = timestamps()\n}\n");
  const Outcome outcome = Shell(daemon.Ctl(fmt::format(
      "run mobilenet --count 3 --per-run --probes {} --dump-dir {}", script, dir.path())));
  EXPECT_THAT(outcome.err, HasSubstr("warning"));
  ASSERT_EQ(DumpsIn(dir).size(), 3u) << outcome.err;
  const Json probe = Json::parse(Slurp(DumpsIn(dir)[0]))["tracepoint:uc0:id7"];
  EXPECT_EQ(probe["_0"], 27);
  EXPECT_EQ(probe["_1"], 27);
  EXPECT_EQ(probe["t"].size(), 2u);
}

TEST(Tracing, TheDumpIsCompleteWhenTheClientIsKilled) {
  const TestDaemon daemon("--no-mount --idle --speed max");
  const TempDir dir;
  Process run(
      "exec " +
      daemon.Ctl("run mobilenet --count 100000000 --metrics peak_read_bandwidth --dump-dir " +
                 dir.path()));
  WaitUntil("some have run", [&] { return daemon.Number("inference_count") > 20; });
  run.Signal(SIGKILL);
  WaitUntil("the daemon has let the file go", [&] {
    return Shell(fmt::format("ls -l /proc/{}/fd", daemon.process().pid()))
               .out.find("dtrace_dump") == std::string::npos;
  });
  EXPECT_GE(Json::parse(Slurp(DumpsIn(dir).at(0))).size(), 20u);
}

TEST(Tracing, OnlyAnEmptyRegularFileOffOurMountIsTaken) {
  SKIP_WITHOUT_FUSE();
  const TestDaemon daemon("--idle");
  const TempDir dir;
  Client client = daemon.Connect();
  DeviceContext context = Must(DeviceContext::Open(client));
  accel::v1::SetProbesRequest probes;
  probes.set_dump(true);
  for (const auto& [path, why] :
       std::map<std::string, std::string>{{daemon.Usage("tpu_usage"), "own mount"},
                                          {"/dev/null", "regular file"},
                                          {"/proc/self/comm", "regular file"},
                                          {dir.Write("full", "mine"), "must be empty"},
                                          {dir / "missing", "no descriptor"}}) {
    EXPECT_THAT(ErrorOf(context.SetProbes(probes, Fd(open(path.c_str(), O_WRONLY)).get())),
                HasSubstr(why));
  }
  EXPECT_EQ(Slurp(dir / "full"), "mine");
  EXPECT_THAT(ErrorOf(context.SetProbes(probes, 9999)), HasSubstr("Bad file descriptor"));
}

TEST(Tracing, AUidWithAllItsDumpsOpenCanStillAsk) {
  const TestDaemon daemon("--no-mount --idle");
  const Fd null(open("/dev/null", O_WRONLY));
  accel::v1::Request request;
  request.mutable_devices();
  std::deque<Client> clients;
  for (int i = 0; i <= 128; ++i) {
    Client& client = clients.emplace_back(daemon.Connect());
    EXPECT_EQ(client.Receive(client.Send(request, null.get())).ok(), i < 128);
  }
  EXPECT_TRUE(clients[0].Devices().ok());
}

TEST(Tracing, AReportWarnsOfAnotherContextsScript) {
  const TestDaemon daemon("--no-mount --idle --speed max");
  const TempDir dir;
  for (int i = 0; i < 2; ++i)
    Output(daemon.Ctl("run transformer --metrics ddr_bandwidth --dump-dir " + dir.path()));
  const std::string report =
      "cd " + dir.path() + " && accelctl probes report *ctx_1_*.json --script ";
  EXPECT_EQ(Shell(report + "*ctx_1_*.ct").err, "");
  EXPECT_THAT(Shell(report + "*ctx_2_*.ct").err, HasSubstr("the script of context 2"));
  EXPECT_THAT(Shell(report + "*.ct").err, HasSubstr("--script takes one"));
}

TEST(Tracing, AFullDiskFailsTheRunAndLeavesValidJson) {
  SKIP_UNLESS_ROOT();
  const TestDaemon daemon("--no-mount --idle --speed max");
  const TempDir dir;
  const Outcome outcome = Shell(fmt::format(
      "unshare -m sh -c 'mount -t tmpfs -o size=64k none {0}; {1}; cat {0}/*.json'", dir.path(),
      daemon.Ctl("run mobilenet --count 99 --metrics ddr_bandwidth --dump-dir " + dir.path())));
  EXPECT_THAT(outcome.err, HasSubstr("No space left"));
  EXPECT_GT(Json::parse(outcome.out).size(), 1u);
}

}  // namespace
}  // namespace accelstat
