#include <sys/syscall.h>

#include <csignal>
#include <deque>

#include "accelstat/context.h"
#include "tests/e2e/harness/harness.h"
#include "tests/support/elf_builder.h"

namespace accelstat {
namespace {

using accel::v1::DRAM;
using accel::v1::L1;

uint64_t BytesInUse(const TestDaemon& daemon) {
  Client client = daemon.Connect();
  return Must(client.MemoryView(DRAM)).total_bytes_allocated() +
         Must(client.MemoryView(L1)).total_bytes_allocated();
}

TEST(Jobs, AreChargedToTheRealUserAsSoonAsTheCommandReturns) {
  SKIP_UNLESS_ROOT();
  SKIP_WITHOUT_FUSE();
  for (const std::string chip : {"janeiro", "rio"}) {
    const TestDaemon daemon("--idle --max-age 1h --poll 1h --chip " + chip);
    const uint64_t each =
        Json::parse(Output("accelctl sim mobilenet --json --chip " + chip))["total_cycles"];
    const Json run =
        Json::parse(Output(AsUser(5001) + daemon.Ctl("run mobilenet --count 7 --json")));
    EXPECT_EQ(run["total_cycles"], 7 * each);
    EXPECT_THAT(Output(AsUser(5002) + daemon.Ctl("run mobilenet --count 3 --all-clusters")),
                HasSubstr("p99"));
    EXPECT_EQ(std::stoull(Slurp(daemon.Usage("tpu_active_cycles"))), 10 * each);
    EXPECT_EQ(std::stoull(Slurp(daemon.Usage("inference_count"))), 10u);
    EXPECT_THAT(ParseTpuUsage(Slurp(daemon.Usage("tpu_usage"))),
                testing::ElementsAre(testing::Key(5001), testing::Key(5002)));
  }
}

TEST(Jobs, AKilledClientFreesAllAndTheOthersFinish) {
  const TempDir dir;
  const TestDaemon daemon("--no-mount --idle --speed 0");
  Process doomed("exec " +
                 daemon.Ctl("run " + dir.Write("long.csv", "Layer,M,N,K\na,4096,32768,32768\n")));
  daemon.WaitForText("outstanding_commands_max", "1");
  Process other(daemon.Ctl("run mobilenet"));
  daemon.WaitForText("outstanding_commands_max", "2");
  Output(daemon.Ctl("advance 100ms"));
  const uint64_t used = daemon.Number("tpu_active_cycles");
  ASSERT_GT(used, 0u);
  ASSERT_GT(BytesInUse(daemon), uint64_t{1} << 30);

  doomed.Signal(SIGKILL);
  WaitUntil("its memory is free", [&] { return BytesInUse(daemon) < uint64_t{1} << 30; });
  Output(daemon.Ctl("advance 10ms"));
  EXPECT_EQ(other.Wait(), 0) << other.err();
  EXPECT_EQ(BytesInUse(daemon), 0u);
  EXPECT_EQ(Output(daemon.Ctl("get clients")), "");
  EXPECT_EQ(daemon.Number("inference_count"), 1u);
  EXPECT_GT(daemon.Number("tpu_active_cycles"), used);
}

TEST(Jobs, CanBeCancelledAndWaitedFor) {
  const TestDaemon daemon("--no-mount --idle --speed 0");
  Client client = daemon.Connect();
  DeviceContext context = Must(DeviceContext::Open(client));
  const uint64_t network = Must(context.LoadNetwork(OneLayer())).id();
  const uint64_t kept = Must(context.Submit(network)), dropped = Must(context.Submit(network));
  Must(context.Cancel(dropped));
  EXPECT_TRUE(absl::IsCancelled(context.Wait(dropped).status()));
  EXPECT_THAT(ErrorOf(context.Unload(network)), HasSubstr("has 1 jobs"));
  // More time-outs than a connection may have calls open.
  for (int i = 0; i < 300; ++i)
    ASSERT_TRUE(absl::IsDeadlineExceeded(context.Wait(kept, std::chrono::seconds(0)).status()));
  Must(client.Advance(std::chrono::milliseconds(1)));
  const accel::v1::Job job = Must(context.Wait(kept));
  EXPECT_EQ(job.cycles(), 7999u);
  EXPECT_EQ(job.latency_ns(),
            500'000u + 16'384 + 35'394);  // Resume, load, and 7999 cycles at 226 MHz.
  EXPECT_TRUE(absl::IsNotFound(context.Wait(99).status()));
  Must(context.Unload(network));
  EXPECT_TRUE(absl::IsNotFound(context.Submit(network).status()));
  EXPECT_EQ(BytesInUse(daemon), 0u);
}

TEST(Contexts, NoClientCanTouchAnothers) {
  const TestDaemon daemon("--no-mount --idle --speed 0");
  Client owner = daemon.Connect(), other = daemon.Connect();
  DeviceContext theirs = Must(DeviceContext::Open(owner)), ours = Must(DeviceContext::Open(other));
  const accel::v1::Buffer buffer = Must(theirs.Allocate(DRAM, 4096));
  const accel::v1::Network network = Must(theirs.LoadNetwork(OneLayer()));
  const uint64_t job = Must(theirs.Submit(network.id()));
  EXPECT_FALSE(ours.Free(buffer).ok());
  EXPECT_FALSE(ours.Submit(network.id()).ok());
  EXPECT_FALSE(ours.Unload(network.id()).ok());
  EXPECT_FALSE(ours.Cancel(job).ok());
  EXPECT_FALSE(ours.Wait(job).ok());
  accel::v1::Request close;
  close.set_context(theirs.id());
  close.mutable_close_context();
  EXPECT_TRUE(absl::IsNotFound(other.Call(close).status()));
  EXPECT_THAT(ErrorOf(theirs.Free(network.weights())), HasSubstr("unload that"));
  Must(theirs.Free(buffer));
  EXPECT_FALSE(theirs.Free(buffer).ok());
}

TEST(Contexts, DetailsAreForTheirUidAndAdmins) {
  SKIP_UNLESS_ROOT();
  SKIP_WITHOUT_FUSE();
  const TempDir dir;
  const TestDaemon daemon("--idle --speed 0 --admin-group 4242");
  Process run("exec " + AsUser(5001) +
              daemon.Ctl("run mobilenet --program " +
                         ShellQuote(dir.Write("a b.elf", AieElfEndingAt(704)))));
  daemon.WaitForText("outstanding_commands_max", "1");
  const std::string look =
      fmt::format("sh -c 'cat {} {}; {}'", daemon.File("clients"), daemon.File("programs/loaded"),
                  daemon.Ctl("mem dram --blocks --json"));
  for (const std::string& allowed : {std::string(), AsUser(5001), AsUser(5002, 4242)}) {
    const std::string seen = Output(allowed + look);
    EXPECT_THAT(seen, HasSubstr(fmt::format("uid 5001 pid {} jobs 1 buffers 3", run.pid())));
    EXPECT_THAT(seen, testing::ContainsRegex("program_memory_bytes 704 .* name a b.elf"));
    EXPECT_THAT(seen, HasSubstr(fmt::format(R"("owner":{{"uid":5001,"pid":{})", run.pid())));
  }
  const Json stranger = Json::parse(Output(AsUser(5002) + look));
  EXPECT_EQ(stranger["uids"][0]["uid"], 5001);
  EXPECT_THAT(stranger.dump(), Not(testing::ContainsRegex("pid|owner")));
  EXPECT_EQ(Slurp(daemon.File("programs/largest_bytes")), "704\n");
  EXPECT_THAT(Shell(AsUser(5002) + daemon.Ctl("run mobilenet --priority realtime")).err,
              HasSubstr("may not use the real-time class"));
  EXPECT_THAT(Shell(AsUser(5002) + daemon.Ctl("mem dram --reset-peak")).err,
              HasSubstr("may not reset"));
}

TEST(Contexts, LimitsHoldPerUidAndAreGivenBack) {
  const TestDaemon daemon("--no-mount --idle --speed 0");
  Client client = daemon.Connect();
  std::deque<DeviceContext> contexts;
  for (int i = 0; i < 64; ++i) contexts.push_back(Must(DeviceContext::Open(client)));
  EXPECT_THAT(ErrorOf(DeviceContext::Open(client)), HasSubstr("64 contexts"));
  const uint64_t network = Must(contexts[0].LoadNetwork(OneLayer())).id();
  for (int i = 0; i < 1024; ++i) Must(contexts[0].Submit(network));
  const uint64_t second = Must(contexts[1].LoadNetwork(OneLayer())).id();
  EXPECT_THAT(ErrorOf(contexts[1].Submit(second)), HasSubstr("1024 jobs"));

  accel::v1::Request allocate;
  allocate.set_context(contexts[0].id());
  allocate.mutable_allocate()->set_size(1);
  uint64_t last = 0;
  for (int i = 4; i < 65'536; ++i) last = client.Send(allocate);
  Must(client.Receive(last, std::nullopt));
  EXPECT_THAT(ErrorOf(contexts[1].Allocate(DRAM, 1)), HasSubstr("65536 buffers"));
  EXPECT_EQ(Must(client.MemoryView(DRAM, true)).block_table_size(), 65'534 + 1);

  contexts.pop_front();
  EXPECT_TRUE(contexts[0].Submit(second).ok() && contexts[0].Allocate(DRAM, 1).ok() &&
              DeviceContext::Open(client).ok());
}

TEST(Contexts, OnlyAdminsMayGoBeforeOtherUsers) {
  SKIP_UNLESS_ROOT();
  const TestDaemon daemon("--no-mount --idle --speed max --admin-group 4242");
  const std::string high = daemon.Ctl("run mobilenet --priority high");
  EXPECT_THAT(Shell(AsUser(5002) + high).err, HasSubstr("may not use the priority high"));
  Output(AsUser(5002) + daemon.Ctl("run mobilenet --priority low"));
  Output(AsUser(5002, 4242) + high);
  Output(high + " --as-uid 5002");
  EXPECT_EQ(daemon.Number("inference_count"), 3u);
}

// The kernel notes the effective uid of whoever connects.
Client ConnectAs(const TestDaemon& daemon, uid_t uid) {
  EXPECT_EQ(syscall(SYS_setresuid, -1, uid, -1), 0);
  absl::StatusOr<Client> client = Client::Connect(daemon.socket());
  EXPECT_EQ(syscall(SYS_setresuid, -1, 0, -1), 0);
  return Must(std::move(client));
}

TEST(Contexts, ByDefaultAUserLeavesAsMuchMemoryAsTheyTake) {
  SKIP_UNLESS_ROOT();
  constexpr uint64_t kGiB = 1 << 30;  // There are 12, less a few bytes.
  const TestDaemon daemon("--no-mount --idle");
  Client one = ConnectAs(daemon, 5001), two = ConnectAs(daemon, 5002), root = daemon.Connect();
  DeviceContext first = Must(DeviceContext::Open(one)), again = Must(DeviceContext::Open(one)),
                second = Must(DeviceContext::Open(two)), admin = Must(DeviceContext::Open(root));
  EXPECT_THAT(ErrorOf(first.Allocate(DRAM, 7 * kGiB)), HasSubstr("half of what others have left"));
  Must(first.Allocate(DRAM, 5 * kGiB));
  EXPECT_THAT(ErrorOf(again.Allocate(DRAM, 2 * kGiB)), HasSubstr("over quota"));
  EXPECT_THAT(ErrorOf(second.Allocate(DRAM, 4 * kGiB)), HasSubstr("over quota"));
  Must(second.Allocate(DRAM, 3 * kGiB));
  Must(admin.Allocate(DRAM, 4 * kGiB - (1 << 20)));

  const TestDaemon unlimited("--no-mount --idle --memory-quota 100%");
  Client user = ConnectAs(unlimited, 5001);
  EXPECT_TRUE(Must(DeviceContext::Open(user)).Allocate(DRAM, 11 * kGiB).ok());
}

TEST(Contexts, AQuotaCountsAllOfAUidsContexts) {
  // A page in each of 12 banks is 24 KiB.
  const TestDaemon daemon("--no-mount --idle --memory-quota 48K");
  Client client = daemon.Connect();
  DeviceContext first = Must(DeviceContext::Open(client)),
                second = Must(DeviceContext::Open(client));
  Must(first.Allocate(DRAM, 1));
  const accel::v1::Buffer buffer = Must(second.Allocate(DRAM, 1));
  EXPECT_THAT(ErrorOf(second.Allocate(DRAM, 1)), HasSubstr("over quota"));
  Must(second.Free(buffer));
  EXPECT_TRUE(first.Allocate(DRAM, 1).ok());

  const TestDaemon by_share("--no-mount --idle --memory-quota 50%");
  Client again = by_share.Connect();
  DeviceContext third = Must(DeviceContext::Open(again));
  EXPECT_THAT(ErrorOf(third.Allocate(L1, 44'000'000)), HasSubstr("over quota"));
  EXPECT_TRUE(third.Allocate(L1, 43'000'000).ok());
}

TEST(Contexts, BadNetworksAreRefused) {
  const TestDaemon daemon("--no-mount --idle");
  Client client = daemon.Connect();
  DeviceContext context = Must(DeviceContext::Open(client));
  EXPECT_THAT(ErrorOf(context.LoadNetwork({})), HasSubstr("1 to 65536 layers"));
  EXPECT_THAT(ErrorOf(context.LoadNetwork(OneLayer(0))), HasSubstr("layer 0"));
  EXPECT_THAT(ErrorOf(context.LoadNetwork(OneLayer(100'000'000))),
              testing::ContainsRegex("activations.*larger than a bank"));
  EXPECT_EQ(BytesInUse(daemon), 0u);
}

TEST(Programs, TheDriverTakes16384BytesAndNoMore) {
  const TempDir dir;
  const TestDaemon daemon("--no-mount --idle");
  const std::string run = daemon.Ctl("run transformer --program ");
  EXPECT_THAT(Output(run + dir.Write("fits.elf", AieElfEndingAt(16'384))),
              HasSubstr("program memory  16384 of 16384 bytes"));
  const Outcome over = Shell(run + dir.Write("over.elf", AieElfEndingAt(16'385)));
  EXPECT_EQ(over.status, 1);
  EXPECT_THAT(over.err, testing::ContainsRegex("over.elf.*needs 16385 bytes"));
  EXPECT_EQ(daemon.Number("inference_count"), 1u);
}

TEST(Tenants, HoldMemoryWhileActiveAndAnnounceItOnEachAttach) {
  const TempDir dir;
  dir.Write("net.csv", "Layer,M,N,K\na,256,384,128\n");  // Weights: 48 KiB. Activations: 128 KiB.
  const TestFirmware firmware("--speed 0 --scenario " + dir.Write("s.toml", R"(
    [[tenant]]
    uid = 77
    network = "net.csv"
    rate = 10
    start = "1s"
    end = "2s")"));
  const std::string attach = "--no-mount --device " + firmware.path();
  TestDaemon daemon(attach);
  EXPECT_EQ(BytesInUse(daemon), 0u);
  Output(daemon.Ctl("advance 1.5s"));
  for (int attaches = 1; attaches <= 2; ++attaches) {
    EXPECT_EQ(daemon.Number("memory/dram/total_bytes_allocated"), 48u << 10);
    EXPECT_EQ(daemon.Number("memory/l1/total_bytes_allocated"), 128u << 10);
    EXPECT_THAT(Output(daemon.Ctl("get clients")), HasSubstr("uid 77 pid 0"));
    daemon.Stop(SIGTERM);
    daemon.Start(attach);
  }
  Output(daemon.Ctl("advance 1s"));
  EXPECT_EQ(BytesInUse(daemon), 0u);
  EXPECT_EQ(daemon.CtlJson("mem dram")["peak_bytes_allocated"], 48 << 10);
  Output(daemon.Ctl("mem DRAM --reset-peak"));
  EXPECT_EQ(daemon.CtlJson("mem")["dram"]["peak_bytes_allocated"], 0);
}

}  // namespace
}  // namespace accelstat
