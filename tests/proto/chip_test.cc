#include "proto/chips/chip.h"

#include "tests/support/files.h"

namespace accelstat {
namespace {

using testing::ElementsAre;

absl::StatusOr<const Chip*> LoadChipText(const std::string& text) {
  const TempDir dir;
  return LoadChip(dir.Write("my.chip", text));
}

TEST(Chips, EachBuiltInOneLoadsUnderItsOwnName) {
  for (const std::string_view name : BuiltinChipNames()) {
    const Chip* chip = Must(FindChip(name));
    EXPECT_EQ(chip->name, name);
    EXPECT_EQ(chip->stored, name);
    EXPECT_EQ(Must(LoadChip(SourcePath(fmt::format("proto/chips/{}.chip", name)))), chip);
  }
}

TEST(Chips, RioZumaDiffersFromRioInOneFrequency) {
  const Chip& zuma = *Must(FindChip("RIO-zuma"));
  EXPECT_THAT(zuma.frequencies_khz,
              ElementsAre(226000, 455000, 627000, 712000, 845000, 967000, 1119000));
  EXPECT_EQ(zuma.clusters, 3u);
  EXPECT_EQ(zuma.sysfs_folder, "/sys/devices/platform/1a000000.rio");
}

TEST(Chips, Version1OpensAndComesBackFromItsStoredForm) {
  const Chip* chip = Must(LoadChip(SourcePath("tests/data/chips/version-1.chip")));
  EXPECT_EQ(std::tuple(chip->name, chip->clusters, chip->frequencies_khz.size(), chip->resume_ns,
                       chip->dram_bytes, chip->TransferNs(3)),
            std::tuple("sample", 5u, 9u, 1'000'000u, 536'870'912u, 2u));
  EXPECT_FALSE(chip->ignores_zero_utilization);  // From rio,
  EXPECT_EQ(chip->cache_bytes, 8'388'608u);      // which has this from janeiro.
  EXPECT_EQ(Must(ChipFromStored(chip->stored)), chip);
}

TEST(Chips, AFileAsPeopleSaveItGivesTheSameChip) {
  const Chip& chip = *Must(LoadChipText(
      "\xEF\xBB\xBF\r\nNAME\t=\t\"Mine\"\r\n\r\nFrequencies_kHz: [100_000;\t200000] # two\r\n"
      "cache_bytes=1mib;\r\nResume_Time = 2 MS\r\nlike = RIO"));
  EXPECT_EQ(std::tuple(chip.name, chip.clusters, chip.cache_bytes, chip.resume_ns),
            std::tuple("mine", 3u, 1'048'576u, 2'000'000u));
  EXPECT_THAT(chip.frequencies_khz, ElementsAre(100000, 200000));
}

TEST(Chips, AKeyLeftOutIsJaneirosHoweverManyAreGiven) {
  const std::string all = Slurp(SourcePath("proto/chips/janeiro.chip"));
  std::string text = all.substr(0, all.find("l1_small_bytes"));
  text.replace(text.find("= janeiro"), 9, "= mine");
  EXPECT_EQ(Must(LoadChipText(text))->l1_small_bytes, 32'768u);
}

TEST(Chips, AnErrorNamesTheLineAndTheCause) {
  std::string many = "frequencies_khz =";
  for (int mhz = 100; mhz < 126; ++mhz) many += fmt::format(" {}000", mhz);
  const std::pair<std::string, std::string> cases[] = {
      {"clusers = 2", "unknown key 'clusers'; did you mean 'clusters'?"},
      {"clusters", "'clusters' is not KEY = VALUE"},
      {"clusters = 9", "clusters: '9' is not a whole number from 1 to 8"},
      {"clusters =", "clusters: '' is not"},
      {"name = b", "name is also on line 1"},
      {"like = mine", "like: 'mine' is not a built-in"},
      {"version = 2\nwings = 2", "version: '2' is not 1"},
      {"frequencies_khz = 200000 100000", "frequencies_khz: '200000 100000' is not 1 to 25 rising"},
      {"frequencies_khz = 100500", "frequencies_khz: "},
      {"frequencies_khz = 1,066,000", "frequencies_khz: "},
      {many, "frequencies_khz: "},
      {"dram_bytes = 100", "dram_bytes: '100' is not a size from 32 to 1024 GiB, a multiple of 32"},
      {"cache_bytes = 8 Mbit", "cache_bytes: "},
      {"cache_bytes = 1025 GiB", "cache_bytes: "},
      {"cache_bytes = 17179869185 GiB", "cache_bytes: "},
      {"link_overhead = 1ms", "link_overhead: the chip has no host link"},
      {"link_in_mb_per_s = 9", "link_in_mb_per_s: '9' is not 0, or a whole number from 10"},
      {"resume_time = 5", "resume_time: '5' is not a time"},
      {"sysfs_folder = /sys/devices/../../etc", "sysfs_folder: "},
      {"sysfs_folder = /etc", "sysfs_folder: "},
      {"clusters = " + std::string(5000, '0') + "1", "keys and values pass 4000 bytes"},
  };
  for (const auto& [line, error] : cases) {
    EXPECT_THAT(ErrorOf(LoadChipText("name = a\n" + line)),
                testing::HasSubstr("my.chip:2: " + error));
  }
}

TEST(Chips, AFileNeedsANameOfItsOwnAndALimitedSize) {
  const auto expect = [](const absl::StatusOr<const Chip*>& chip, const std::string& error) {
    EXPECT_THAT(ErrorOf(chip), testing::HasSubstr(error));
  };
  expect(LoadChipText(""), "my.chip: has no name");
  expect(LoadChipText("\nname = rio"), "my.chip:2: name: a built-in chip is called 'rio'");
  expect(LoadChipText("name = a\"b"), "my.chip:1: name: ");
  expect(LoadChipText("name = sixteen-letters-"), "my.chip:1: name: ");
  expect(LoadChip("/dev/zero"), "/dev/zero");
  expect(LoadChip("gone.chip"), "No such file");
  expect(LoadChip("rioo"), "did you mean 'rio'?");
}

}  // namespace
}  // namespace accelstat
