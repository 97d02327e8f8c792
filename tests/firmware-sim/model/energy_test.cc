#include "firmware-sim/model/energy.h"

#include "tests/support/files.h"

namespace accelstat {
namespace {

double SramReadPj(const EnergyTable& table, uint64_t kb) {
  return Energy({}, {1, 1, Dataflow::kWeightStationary, Srams{{kb, 1, 1}}}, table).parts[1].pj_each;
}

TEST(Energy, IsEachCountTimesItsPicojoules) {
  const ArrayUsage usage{.cycles = 10,
                         .macs = 50,
                         .sram = {100, 200, 300},
                         .dram_read_bytes = 7,
                         .dram_written_bytes = 9};
  const EnergyTable table = Must(LoadEnergyTable(SourcePath("tests/data/energy/version1.txt")));
  const Energy energy(usage, {2, 4, Dataflow::kWeightStationary, Srams{{4, 64, 16}}}, table);
  EXPECT_DOUBLE_EQ(energy.pj(),
                   50 * 0.5 + 100 * 1 + 200 * 4 + 300 * 3 + 7 * 100 + 9 * 120 + (80 - 50) * 0.25);
}

TEST(Energy, AnSramsCostFollowsItsSize) {
  // Horowitz gives 10, 20 and 100 pJ for 8 bytes.
  EXPECT_DOUBLE_EQ(SramReadPj({}, 8), 10.0 / 8);
  EXPECT_DOUBLE_EQ(SramReadPj({}, 32), 20.0 / 8);
  EXPECT_DOUBLE_EQ(SramReadPj({}, 1024), 100.0 / 8);
  EXPECT_NEAR(SramReadPj({}, 16), std::sqrt(10.0 * 20) / 8, 1e-12);
  EXPECT_NEAR(SramReadPj({}, 2), 5.0 / 8, 1e-12);
  EXPECT_NEAR(SramReadPj({}, 32 << 10), 500.0 / 8, 1e-12);
  EXPECT_EQ(SramReadPj(Must(ParseEnergyTable("sram_read = 7", "e")), 4096), 7);
}

TEST(Energy, ReadsTablesAsPeopleSaveThem) {
  const EnergyTable table = Must(ParseEnergyTable(
      "\xEF\xBB\xBF# mine\r\n\r\nMAC:\t0.5 pJ;\r\nSram_Read = \"1 AT 4KB; 2pJ at 1 MB\"", "e"));
  EXPECT_EQ(table.mac, 0.5);
  EXPECT_EQ(table.sram_read, (SramEnergy{{4, 1}, {1024, 2}}));
  EXPECT_EQ(table.dram_read, EnergyTable().dram_read);
}

TEST(Energy, ErrorsNameTheLineAndTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "e: sets nothing"},
      {"\nmacs = 1", "e:2: unknown key 'macs'; did you mean 'mac'?"},
      {"mac = 0,3", "e:1: mac: '0,3' is not picojoules"},
      {"mac = -1", "e:1: mac: '-1' is not"},
      {"idle = nan", "e:1: idle: 'nan' is not"},
      {"mac = 1\nmac = 2", "e:2: mac is also on line 1"},
      {"sram_read = 1 at 8, 2", "e:1: sram_read: '2' is not PICOJOULES at KB"},
      {"sram_read = 1 at 8, 2 at 8", "e:1: sram_read: 8 KB is listed twice"},
      {"sram_write = 0 at 8, 2 at 9", "e:1: sram_write: a list by size cannot have 0"},
      {"leak = 1\nversion = 2", "e:2: version: '2' is not 1"}};
  for (const auto& [text, error] : cases) {
    EXPECT_THAT(ErrorOf(ParseEnergyTable(text, "e")), testing::StartsWith(error));
  }
}

}  // namespace
}  // namespace accelstat
