#include "driver/device/device.h"

#include <poll.h>
#include <sys/socket.h>

#include "proto/base/unix_socket.h"
#include "tests/driver/scripted_firmware.h"

namespace accelstat {
namespace {

// The intervals are so long that the driver acts only when a test makes it.
class DeviceTest : public testing::Test {
 protected:
  static constexpr auto kHour = std::chrono::hours(1);

  // Leaves the driver's first request for usage open.
  void Boot(uint64_t boot_id = 1, std::string_view chip = "janeiro") {
    const auto sockets = Must(SocketPair(SOCK_SEQPACKET));
    doorbell_ = Must(source_.Attach(sockets.first.get()));
    firmware_.emplace(sockets.second.get());
    EXPECT_EQ(static_cast<int>(firmware_->Identify(boot_id, chip).code), 11);
    device_.Poll();
  }
  void Hangup() {
    firmware_.reset();
    device_.Poll();
  }
  link::Command Send(uint64_t number, const RawBytes& page, uint32_t flags = 0) {
    const link::Command command = firmware_->SendBuffer(number, page, flags);
    device_.Poll();
    return command;
  }
  link::Command Answer(uint16_t code) {
    const link::Command command = firmware_->Answer(code);
    device_.Poll();
    return command;
  }

  static RawBytes Inferences(uint64_t count) { return RawPage({{3, 2, count}}); }
  const Attribute& File(std::string_view name) {
    return *Must(FindAttribute(device_.attributes(), name));
  }
  std::string Counted() { return File("inference_count").show(); }
  // As the file tree reads. kExact has no deadline that a busy machine could miss.
  void StartRead(std::string_view name, Freshness freshness = Freshness::kExact) {
    device_.sampler().Refresh(freshness, [this, &file = File(name)](const absl::Status& status) {
      reads_.push_back(*file.Text() + (status.ok() ? "" : "stale"));
      device_.NoteRead(file);
    });
  }

  const DeviceOptions options_{.max_age = kHour, .poll_interval = kHour, .watchdog = kHour};
  TestFirmwareSource source_{options_};
  Device device_{options_, source_,
                 [this](Clock::time_point when) { wake_at_ = std::min(wake_at_, when); }};
  std::optional<ScriptedFirmware> firmware_;
  int doorbell_ = -1;
  Clock::time_point wake_at_ = Clock::time_point::max();
  std::vector<std::string> reads_;
};

class FallBackTest : public DeviceTest, public testing::WithParamInterface<uint16_t> {};
INSTANTIATE_TEST_SUITE_P(UnimplementedOrUnavailable, FallBackTest, testing::Values(12, 14));

TEST_P(FallBackTest, AsksForV1UntilTheNextAttach) {
  Boot();
  const link::Command first = Answer(GetParam());
  EXPECT_EQ(std::tuple(static_cast<int>(first.code), first.address, first.size, first.flags),
            std::tuple(21, 16384u, 4096u, 2u));
  EXPECT_EQ(static_cast<int>(Send(1, RawPage({{3, 2, 5}}, kRawV1)).code), 12);
  EXPECT_EQ(Counted(), "5\n");

  StartRead("inference_count");
  EXPECT_EQ(static_cast<int>(Answer(GetParam()).code), 12);
  EXPECT_THAT(ErrorOf(source_.lost), testing::HasSubstr("asked for usage"));
  Boot();
  EXPECT_EQ(static_cast<int>(firmware_->Take().code), 21);
}

TEST_F(DeviceTest, AReportIsAppliedAndAcknowledgedWhole) {
  Boot();
  Send(1, Inferences(1), link::kMoreFollows);
  Send(2, Inferences(10), link::kMoreFollows);
  EXPECT_EQ(Counted(), "0\n");
  EXPECT_EQ(firmware_->region().acknowledged, 0);
  Send(3, Inferences(100));
  EXPECT_EQ(Counted(), "111\n");
  EXPECT_EQ(firmware_->region().acknowledged, 3);
  EXPECT_EQ(firmware_->waiting(), 0);
}

TEST_F(DeviceTest, AVeryLongReportIsAppliedInParts) {
  Boot();
  for (uint64_t number = 1; number <= 4097; ++number)
    Send(number, Inferences(1), link::kMoreFollows);
  EXPECT_EQ(Counted(), "4096\n");
  Send(4098, Inferences(1));
  EXPECT_EQ(Counted(), "4098\n");
}

TEST_F(DeviceTest, ABadBufferIsAcknowledgedAndCostsOnlyItself) {
  Boot();
  Send(1, RawBytes(4096, 0xFF), link::kMoreFollows);
  Send(2, Inferences(4));
  EXPECT_EQ(Counted(), "4\n");
  EXPECT_EQ(firmware_->region().acknowledged, 2);
  EXPECT_THAT(File("firmware/rejected").show(), testing::HasSubstr("buffer_bad_header_size 1\n"));
}

TEST_F(DeviceTest, ResentBuffersCountOnce) {
  Boot();
  Send(1, Inferences(1));
  StartRead("inference_count");
  Send(2, Inferences(10), link::kMoreFollows);
  Hangup();
  EXPECT_THAT(reads_, testing::ElementsAre("1\nstale"));

  Boot();
  EXPECT_EQ(firmware_->region().acknowledged, 1);
  Send(1, Inferences(1), link::kMoreFollows);
  Send(2, Inferences(10), link::kMoreFollows);
  Send(3, Inferences(100));
  EXPECT_EQ(Counted(), "111\n");
  EXPECT_EQ(device_.incidents().gaps, 0);
}

TEST_F(DeviceTest, ANewBootNumbersAfreshAndKeepsTheTotals) {
  Boot(1);
  Send(1, Inferences(1));
  Hangup();
  Boot(2);
  EXPECT_EQ(firmware_->region().acknowledged, 0);
  EXPECT_EQ(File("firmware/status").show(), "crashed\n");
  Send(1, Inferences(10));
  EXPECT_EQ(Counted(), "11\n");
  EXPECT_EQ(File("firmware/status").show(), "ok\n");
  EXPECT_EQ(File("firmware/gap_count").show(), "1\n");
  EXPECT_EQ(File("firmware/crash_count").show(), "1\n");
}

TEST_F(DeviceTest, MissingBufferNumbersAreAGap) {
  Boot();
  Send(7, Inferences(1), link::kMoreFollows);  // Those before it were never ours.
  Send(8, Inferences(1));
  EXPECT_EQ(device_.incidents().gaps, 0);
  StartRead("inference_count");
  Send(10, Inferences(1));
  EXPECT_EQ(device_.incidents().gaps, 1);
}

TEST_F(DeviceTest, AQuestionAboutUsageOvertakesPayloadsThatWait) {
  Boot();
  Send(1, Inferences(1));
  Context& context = *Must(source_.runtime()->contexts.Open(1, {.pid = 1, .account = {1}}));
  accel::v1::LoadNetworkRequest network;
  accel::v1::Layer& layer = *network.add_layers();
  layer.set_m(1), layer.set_n(1), layer.set_k(1);
  for (int i = 0; i < 3; ++i) Must(source_.runtime()->contexts.LoadNetwork(context, network));
  StartRead("inference_count");
  for (const int code : {9, 0x110, 21}) EXPECT_EQ(static_cast<int>(firmware_->Take().code), code);
}

TEST_F(DeviceTest, FirmwareThatKnowsNoDetailsGetsAllOfALayersRepeatsAsRows) {
  Boot();
  Send(1, Inferences(1));
  Contexts& contexts = source_.runtime()->contexts;
  Context& context = *Must(contexts.Open(1, {.pid = 1, .account = {1}}));
  accel::v1::LoadNetworkRequest network;
  accel::v1::Layer& layer = *network.add_layers();
  layer.set_m(3), layer.set_n(5), layer.set_k(7), layer.set_repeats(4), layer.set_weight_sets(5);
  EXPECT_EQ(ErrorOf(contexts.LoadNetwork(context, network)),
            "layer 0: weight_sets must be at most repeats");
  layer.set_weight_sets(2);
  Must(contexts.LoadNetwork(context, network));

  const auto shape = Load<LayerShape>(firmware_->region().payload + sizeof(NetworkHeader));
  EXPECT_EQ(std::tuple(shape.m, shape.n, shape.k, shape.input_bytes), std::tuple(12u, 5u, 7u, 84u));
  for (const int code : {9, 0x110}) EXPECT_EQ(static_cast<int>(Answer(0).code), code);
  EXPECT_EQ(static_cast<int>(Answer(12).code), 0x115);
  EXPECT_EQ(ErrorOf(source_.lost), "no error");
}

TEST_F(DeviceTest, AReaderThatGaveUpIsToldSoThoughTheOpenQuestionIsYoung) {
  Boot();
  std::optional<bool> stale;
  device_.sampler().Refresh(Freshness::kNow,
                            [&](const absl::Status&) { stale = device_.health().stale; });
  const Clock::time_point gives_up = Clock::now() + Sampler::kPatience;
  while (Clock::now() < gives_up) poll(nullptr, 0, 1);
  Send(1, Inferences(1));  // Asked for before the reader came, so a second question follows.
  EXPECT_EQ(stale, true);
}

TEST_F(DeviceTest, AReportWithNoEndCostsTheLink) {
  Boot();
  const RawBytes page = Inferences(1);
  for (int i = 0; i < 300'000 && source_.lost.ok(); ++i) Send(1, page, link::kMoreFollows);
  EXPECT_THAT(ErrorOf(source_.lost), testing::HasSubstr("no end"));
  EXPECT_EQ(Counted(), "1\n");
}

TEST_F(DeviceTest, TheFirstFirmwareDecidesTheChip) {
  Boot(1, "rio");
  Send(1, Inferences(1));
  Hangup();
  Boot(2, "janeiro");
  EXPECT_THAT(ErrorOf(source_.lost), testing::HasSubstr("those of a rio"));
  EXPECT_EQ(Counted(), "1 0 0\n");
}

TEST_F(DeviceTest, ReadersShareTheFirstRequestMadeAfterTheyCame) {
  Boot();
  for (int i = 0; i < 50; ++i) StartRead("inference_count");
  EXPECT_EQ(firmware_->waiting(), 1);
  Send(1, Inferences(1));
  EXPECT_THAT(reads_, testing::IsEmpty());
  Send(2, Inferences(1));
  EXPECT_EQ(reads_, std::vector<std::string>(50, "2\n"));

  StartRead("inference_count", Freshness::kMaxAge);
  EXPECT_EQ(reads_.size(), 51);
  EXPECT_EQ(firmware_->waiting(), 0);
}

TEST_F(DeviceTest, ReadersOfOneSampleAllSeeAUtilizationBeforeItResets) {
  Boot();
  for (int i = 0; i < 3; ++i) StartRead("tpu_utilization");
  Send(1, RawPage({}));
  Send(2, RawPage({{2, 1, 73}}));
  EXPECT_EQ(reads_, std::vector<std::string>(3, "73\n"));
  EXPECT_EQ(File("tpu_utilization").show(), "0\n");
}

TEST_F(DeviceTest, SilentFirmwareGivesStaleTotalsAndIsNotWaitedForTwice) {
  Boot();
  Send(1, Inferences(3));
  StartRead("inference_count", Freshness::kNow);
  ASSERT_LE(wake_at_, Clock::now() + std::chrono::milliseconds(70));
  while (reads_.empty()) {
    pollfd doorbell{doorbell_, POLLIN, 0};
    poll(&doorbell, 1, 10);
    device_.Poll();
  }
  EXPECT_THAT(reads_, testing::ElementsAre("3\nstale"));
  // The read's patience began just before the request was sent.
  while (!device_.health().stale) device_.Poll();
  EXPECT_TRUE(device_.sampler().CanAnswer(Freshness::kNow));
  Send(2, Inferences(1));
  EXPECT_FALSE(device_.health().stale);
  EXPECT_EQ(Counted(), "4\n");
}

TEST_F(DeviceTest, ACorruptRingIndexEndsTheLinkAndReleasesReaders) {
  Boot();
  Send(1, Inferences(3));
  StartRead("inference_count");
  firmware_->region().responses.written += 257;
  device_.Poll();
  EXPECT_THAT(ErrorOf(source_.lost), testing::HasSubstr("ring is corrupt"));
  EXPECT_THAT(reads_, testing::ElementsAre("3\nstale"));
}

TEST_F(DeviceTest, StrayResponsesAreIgnoredAndACrashNoticeIsNot) {
  Boot();
  firmware_->Respond(999, 0);
  firmware_->Respond(link::kNoticeBit, 0x8FFF);
  Send(1, Inferences(3));
  EXPECT_EQ(Counted(), "3\n");
  EXPECT_EQ(ErrorOf(source_.lost), "no error");
  firmware_->Respond(link::kNoticeBit, 0x8000);
  device_.Poll();
  EXPECT_EQ(device_.health().status, FirmwareStatus::kCrashed);
}

TEST_F(DeviceTest, TheRegionCannotBeResized) {
  const auto sockets = Must(SocketPair(SOCK_SEQPACKET));
  Must(source_.Attach(sockets.first.get()));
  char handoff[8];
  std::vector<Fd> fds;
  ASSERT_EQ(ReceiveWithFds(sockets.second.get(), handoff, fds, 0), 8);
  EXPECT_EQ(std::string(handoff, 8), std::string("ALNK\1\0\0\0", 8));
  ASSERT_EQ(fds.size(), 2);
  for (const off_t size : {0, 1 << 30}) {
    EXPECT_EQ(ftruncate(fds[0].get(), size), -1);
    EXPECT_EQ(errno, EPERM);
  }
}

TEST(Mailbox, CommandsBeyondAFullRingWaitAndAnswersMayComeInAnyOrder) {
  const auto sockets = Must(SocketPair(SOCK_SEQPACKET));
  Mailbox mailbox(Must(link::Endpoint::Offer(sockets.first.get())), nullptr, nullptr);
  ScriptedFirmware firmware(sockets.second.get());
  std::vector<uint64_t> answered, expected;
  for (uint64_t i = 0; i < 300; ++i) {
    mailbox.Send({.address = i}, [&, i](const absl::Status&, uint32_t) { answered.push_back(i); });
  }
  for (const uint32_t batch : {256u, 44u}) {
    ASSERT_EQ(firmware.waiting(), batch);
    std::vector<link::Command> taken;
    while (firmware.waiting() > 0) taken.insert(taken.begin(), firmware.Take());
    for (const link::Command& command : taken) {
      firmware.Respond(command.seq, 0);
      expected.push_back(command.address);
    }
    Must(mailbox.Receive());
  }
  EXPECT_EQ(answered, expected);
}

}  // namespace
}  // namespace accelstat
