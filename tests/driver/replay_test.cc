#include "accelstat/replay.h"

#include <sstream>

#include "tests/driver/raw_buffer.h"

namespace accelstat {
namespace {

using testing::HasSubstr;

FileTexts ExpectedFiles(const std::string& path) {
  FileTexts files;
  std::string name;
  std::istringstream lines(Slurp(path));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("==> ")) {
      name = line.substr(4, line.size() - 8);
      files[name] = "";
    } else {
      files[name] += line + "\n";
    }
  }
  return files;
}

std::string InferencePage(uint64_t count) {
  const RawBytes page = RawPage({{3, 2, count}}, {}, 0);
  return {page.begin(), page.end()};
}

TEST(Replay, MatchesTheKernelDriverOnEveryConformancePair) {
  int pairs = 0;
  for (const auto& entry : std::filesystem::directory_iterator(SourcePath("tests/data/usage"))) {
    std::filesystem::path path = entry.path();
    if (path.extension() != ".bin") continue;
    const std::string name = path.stem();
    SCOPED_TRACE(name);
    Replay replay = Must(Replay::Create(name.substr(0, name.find('-'))));
    EXPECT_EQ(ErrorOf(replay.AddFile(path)), "no error");
    const FileTexts expected = ExpectedFiles(path.replace_extension(".expected"));
    EXPECT_TRUE(expected.contains("tpu_usage"));
    for (const auto& [file, text] : expected) EXPECT_EQ(Must(replay.Read(file)), text) << file;
    ++pairs;
  }
  EXPECT_GE(pairs, 7);
}

TEST(Replay, NamesWhatItCannotFind) {
  EXPECT_THAT(ErrorOf(Replay::Create("janiero")), HasSubstr("janeiro"));
  Replay replay = Must(Replay::Create());
  const TempDir dir;
  EXPECT_THAT(ErrorOf(replay.AddFile(dir / "absent.bin")), HasSubstr("absent.bin"));
  EXPECT_THAT(ErrorOf(replay.AddFile(dir.Write("empty.bin", ""))), HasSubstr("empty.bin"));
  EXPECT_THAT(ErrorOf(replay.Read("inference_cont")), HasSubstr("inference_count"));
  EXPECT_TRUE(absl::IsNotFound(replay.Clear("reconfigurations")));
  EXPECT_THAT(ErrorOf(replay.Clear("tpu_utilization")), HasSubstr("read-only"));
  EXPECT_THAT(ErrorOf(replay.AddBuffer(nullptr, 0)), HasSubstr("too few for a header"));
}

TEST(Replay, GoodBuffersCountAroundBadOnes) {
  std::string bad = InferencePage(100);
  bad[5] = 1;  // The count becomes 257.
  Replay replay = Must(Replay::Create());
  const absl::Status status = replay.AddDump(InferencePage(1) + bad + bad + InferencePage(2));
  EXPECT_THAT(ErrorOf(status), testing::AllOf(HasSubstr("offset 4096"), HasSubstr("257 records"),
                                              HasSubstr("1 more")));
  EXPECT_EQ(Must(replay.Read("inference_count")), "3\n");
  EXPECT_EQ(replay.Snapshot().rejected().at("buffer_bad_count"), 2);
}

TEST(Replay, TextWithATypingErrorCountsNothing) {
  Replay replay = Must(Replay::Create());
  const std::string good = "buffer\ncounter inference_count value=4\n";
  Must(replay.AddText(good));
  EXPECT_THAT(ErrorOf(replay.AddText(good + good + "countr 1 value=1\n")), HasSubstr("countr"));
  EXPECT_EQ(Must(replay.Read("inference_count")), "4\n");
}

TEST(Replay, ReadingAndClearingChangeTheFileAlone) {
  Replay replay = Must(Replay::Create());
  const RawBytes page = RawPage({{2, 1, 40}, {3, 2, 6}});
  Must(replay.AddBuffer(page.data(), page.size()));
  EXPECT_THAT(replay.Files(), testing::Contains(testing::Pair("tpu_utilization", "40\n")));
  EXPECT_EQ(Must(replay.Read("tpu_utilization")), "40\n");
  EXPECT_EQ(Must(replay.Read("tpu_utilization")), "0\n");
  Must(replay.Clear("inference_count"));
  EXPECT_EQ(Must(replay.Read("inference_count")), "0\n");
  EXPECT_EQ(replay.Snapshot().metrics().at("tpu_utilization"), 40);
  EXPECT_EQ(replay.Snapshot().metrics().at("inference_count"), 6);
}

TEST(Replay, WarnsOfAnotherChipsBuffers) {
  const RawBytes page = RawPage({RawTime(1, 455000, 1), {3, 2, 1, 2}});
  Replay janeiro = Must(Replay::Create("janeiro")), rio = Must(Replay::Create("rio"));
  Must(janeiro.AddBuffer(page.data(), page.size()));
  Must(rio.AddBuffer(page.data(), page.size()));
  EXPECT_THAT(janeiro.Warnings(), testing::ElementsAre(HasSubstr("455000"), HasSubstr("cluster")));
  EXPECT_THAT(rio.Warnings(), testing::IsEmpty());
}

}  // namespace
}  // namespace accelstat
