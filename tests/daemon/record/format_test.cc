#include "accelstat/replay.h"
#include "proto/formats/recording.h"
#include "tests/daemon/record/sample.h"

namespace accelstat {
namespace {

uint64_t Inferences(const Replay& replay) {
  return replay.Snapshot().metrics().at("inference_count");
}

uint64_t InferencesInFirst(size_t bytes) {
  return bytes >= 379 ? 123 : bytes >= 271 ? 103 : bytes >= 139 ? 100 : 0;
}

size_t ChunkAround(size_t offset) {
  return std::upper_bound(std::begin(kSampleChunkStarts), std::end(kSampleChunkStarts), offset)[-1];
}

TEST(RecordingFormat, Version1GivesItsChipAndTotals) {
  Replay replay = Must(Replay::Create());
  Must(replay.AddFile(SamplePath()));
  EXPECT_EQ(Must(replay.Read("tpu_usage")),
            "uid: 226000 455000 627000 712000 845000 1066000 1119000\n"
            "1000: 0 0 0 0 6500 0 0\n"
            "2000: 0 0 0 0 250 0 0\n");
  EXPECT_EQ(Must(replay.Read("inference_count")), "123 0 0\n");
  EXPECT_EQ(replay.Snapshot().rejected().at("buffer_bad_count"), 4u);
  EXPECT_THAT(replay.Warnings(), testing::IsEmpty());
}

TEST(RecordingFormat, EveryCutReplaysUpToIt) {
  const std::string whole = Slurp(SamplePath());
  for (size_t size = 1; size < whole.size(); ++size) {
    Replay replay = Must(Replay::Create());
    Must(replay.AddDump(whole.substr(0, size)));
    EXPECT_EQ(Inferences(replay), InferencesInFirst(size)) << size;
    EXPECT_THAT(
        replay.Warnings(),
        testing::ElementsAre(HasSubstr(fmt::format("up to offset {} ", ChunkAround(size)))));
  }
}

TEST(RecordingFormat, EveryFlippedBitIsFound) {
  const std::string whole = Slurp(SamplePath());
  for (size_t bit = 0; bit < whole.size() * 8; ++bit) {
    std::string bad = whole;
    bad[bit / 8] = static_cast<char>(bad[bit / 8] ^ (1 << bit % 8));
    Replay replay = Must(Replay::Create());
    EXPECT_THAT(ErrorOf(replay.AddDump(bad)),
                HasSubstr(fmt::format("offset {0} ({0:#x}): the recording is damaged",
                                      ChunkAround(bit / 8))));
    EXPECT_EQ(Inferences(replay), InferencesInFirst(bit / 8)) << bit;
  }
}

TEST(RecordingFormat, RefusesAMissingChunkATailAndANewerVersion) {
  const std::string whole = Slurp(SamplePath());
  const auto error = [](const std::string& file) {
    return ErrorOf(Must(Replay::Create()).AddDump(file));
  };
  EXPECT_THAT(error(std::string(whole).erase(187, 84)), HasSubstr("offset 187 "));
  EXPECT_THAT(error(whole + whole), HasSubstr("bytes follow the end mark"));
  std::string newer = whole;
  newer[8] = 4;
  const uint32_t crc = ExtendCrc(0, AsBytes(newer).first(12));
  std::memcpy(&newer[12], &crc, sizeof crc);
  EXPECT_THAT(error(newer), HasSubstr("format version 4, and this program reads up to 3"));
}

TEST(RecordingFormat, KeepsEmptyAndFullBuffers) {
  std::string file;
  RecordingWriter writer({&Janeiro()}, {}, [&file](std::string_view bytes) { file += bytes; });
  writer.AddBuffer(1, {});
  writer.AddBuffer(2, std::vector<uint8_t>(4096));
  writer.End(3);
  TempDir dir;
  const std::string path = dir.Write("a.rec", file);
  EXPECT_EQ(ReplayedTotals(path)["rejected"]["buffer_short_header"], 1);
  EXPECT_EQ(Shell("accelctl decode " + path + " | accelctl encode - -o -").out.size(), 4096u);
}

TEST(RecordingCommands, ACutWarnsAndDamageFails) {
  TempDir dir;
  std::string bytes = Slurp(SamplePath());
  const std::string cut = dir.Write("cut.rec", bytes.substr(0, 330));
  bytes[330] ^= 1;
  const std::string damaged = dir.Write("damaged.rec", bytes);
  for (const auto& [path, status] : {std::pair(cut, 0), std::pair(damaged, 1)}) {
    for (const std::string command : {"accelctl replay ", "accelctl decode "}) {
      const Outcome outcome = Shell(command + path);
      EXPECT_EQ(outcome.status, status);
      EXPECT_THAT(outcome.err, HasSubstr("offset 295 "));
    }
    EXPECT_EQ(ReplayedTotals(path)["metrics"]["inference_count"], 103);
    const TestDaemon daemon("--no-mount --replay " + path);
    EXPECT_EQ(daemon.Number("inference_count"), 103u);
    EXPECT_THAT(daemon.process().err(), HasSubstr("offset 295 "));
  }
}

TEST(RecordingCommands, AnotherChipIsAnError) {
  const Outcome outcome = Shell("accelctl replay --chip janeiro " + SamplePath());
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("recorded on a rio, but a janeiro was asked for"));
}

TEST(RecordingCommands, OnlyTheFirstGivesStartingTotals) {
  const std::string twice = SamplePath() + " " + SamplePath();
  EXPECT_EQ(ReplayedTotals(twice)["metrics"]["inference_count"], 100 + 23 + 23);
  EXPECT_THAT(Shell("accelctl replay " + twice).err, HasSubstr("starting totals are left out"));
}

TEST(RecordingCommands, DecodedTextEncodesAgain) {
  const std::string decode = "accelctl decode " + SamplePath();
  EXPECT_THAT(Output(decode), HasSubstr("rio, metrics version 2, started 2023-11-14 22:13:20 UTC"));
  EXPECT_THAT(Output(decode), HasSubstr("# at 1.500000000 s: firmware reset\n"));
  EXPECT_THAT(Output(decode + " | accelctl encode - -o - | accelctl replay --chip rio -"),
              HasSubstr("==> inference_count <==\n123 0 0\n"));
  std::istringstream lines(Output(decode + " --json"));
  std::vector<uint64_t> times_ms;
  for (std::string line; std::getline(lines, line);) {
    times_ms.push_back(Json::parse(line).value("time_ns", uint64_t{0}) / 1'000'000);
  }
  EXPECT_THAT(times_ms, testing::ElementsAre(0, 0, 0, 1000, 1500, 2000, 3000));
}

}  // namespace
}  // namespace accelstat
