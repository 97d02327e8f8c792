#include "driver/sources/drm/fdinfo.h"

#include <nlohmann/json.hpp>

#include "proto/base/text.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

nlohmann::json KnownFigures(const std::map<std::string, std::optional<uint64_t>>& figures) {
  nlohmann::json known = nlohmann::json::object();
  for (const auto& [name, figure] : figures) {
    if (figure) known[name] = *figure;
  }
  return known;
}

// In the form of the samples' table.
nlohmann::json FdinfoJson(const absl::StatusOr<Fdinfo>& parsed) {
  if (absl::IsNotFound(parsed.status())) return nullptr;
  const Fdinfo info = Must(parsed);
  nlohmann::json json = KnownFigures({{"client", info.client_id}});
  json["driver"] = info.driver;
  if (!info.pci_address.empty()) json["pdev"] = info.pci_address;
  if (!info.warnings.empty()) json["warnings"] = info.warnings;
  json["engines"] = json["bytes"] = nlohmann::json::object();
  for (const auto& [name, engine] : info.engines) {
    json["engines"][name] = KnownFigures({{"ns", engine.busy_ns},
                                          {"cycles", engine.busy_cycles},
                                          {"total_cycles", engine.total_cycles},
                                          {"capacity", engine.capacity},
                                          {"max_hz", engine.max_hz},
                                          {"cur_hz", engine.current_hz}});
  }
  for (const auto& [name, region] : info.regions) {
    json["bytes"][name] = KnownFigures({{"total", region.total},
                                        {"shared", region.shared},
                                        {"resident", region.resident},
                                        {"purgeable", region.purgeable},
                                        {"active", region.active}});
  }
  return json;
}

TEST(Fdinfo, RealTextsGiveTheValuesOfTheirTable) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string table = Slurp(SharedPath("devices/index.tsv"));
  int texts = 0;
  for (const std::string_view line : Split(table, '\n')) {
    const std::vector<std::string_view> cells = Split(line, '\t');
    if (cells.empty() || !cells[0].ends_with(".fdinfo")) continue;
    const std::string text = Slurp(SharedPath("devices/" + std::string(cells[0])));
    EXPECT_EQ(FdinfoJson(ParseFdinfo(text)), nlohmann::json::parse(cells[4])) << cells[0];
    ++texts;
  }
  EXPECT_GE(texts, 19);
}

TEST(Fdinfo, ReadsEveryUnitAndName) {
  const Fdinfo info = Must(ParseFdinfo(
      "drm-engine-capacity-a-b_c:\t2\ndrm-engine-a-b_c:18446744073709551615 ns\n"
      "drm-maxfreq-a-b_c: 800 MHz\ndrm-curfreq-a-b_c: 125 KHz\ndrm-total-cycles-a-b_c: 7\n"
      "drm-resident-vram: 2 MiB\ndrm-memory-vram: \t2048 KiB\ndrm-future-vram: 1 TiB\n"
      "amdxdna-heap-alloc: 60 KiB\namdxdna-internal-alloc: 3 KiB\namdxdna-external-alloc: 5\n"
      "drm-client-name: a:b\ndrm-driver: new"));
  EXPECT_EQ(FdinfoJson(info), nlohmann::json::parse(R"({"driver": "new",
      "engines": {"a-b_c": {"capacity": 2, "ns": 18446744073709551615, "max_hz": 800000000,
                            "cur_hz": 125000, "total_cycles": 7}},
      "bytes": {"vram": {"resident": 2097152}}})"));
  EXPECT_EQ(info.allocated_bytes, 3 * 1024 + 5);
  EXPECT_EQ(info.client_name, "a:b");
}

TEST(Fdinfo, AnUnreadableFigureIsAbsentAndNamed) {
  const Fdinfo info =
      Must(ParseFdinfo("drm-driver: x\ndrm-engine-a: 70.59%\ndrm-engine-b: -1 ns\n"
                       "drm-total-c: 17592186044416 MiB\ndrm-engine-capacity-d: 0\n"
                       "drm-engine-: 1 ns\ndrm-client-id:\ndrm-engine-good: 5 ns\n"));
  EXPECT_THAT(info.engines, testing::ElementsAre(testing::Key("good")));
  EXPECT_THAT(info.regions, testing::IsEmpty());
  EXPECT_EQ(info.client_id, std::nullopt);
  EXPECT_THAT(info.warnings,
              testing::ElementsAre("line 2: '70.59%' has the wrong unit",
                                   "line 3: '-1 ns' is not a number of 64 bits",
                                   "line 4: '17592186044416 MiB' is over 64 bits",
                                   "line 5: a capacity cannot be 0", "line 6: the key lacks a name",
                                   "line 7: '' is not a number of 64 bits"));
}

TEST(Fdinfo, IsRefusedPastItsLimits) {
  std::string engines = "drm-driver: x\n", regions = engines;
  for (int i = 0; i < 64; ++i) {
    engines += fmt::format("drm-cycles-{}: 1\n", i);
    regions += fmt::format("drm-total-{}: 1\n", i);
  }
  EXPECT_EQ(ErrorOf(ParseFdinfo(engines + regions)), "no error");
  EXPECT_EQ(ErrorOf(ParseFdinfo(engines + "drm-cycles-x: 1")), "line 66: more than 64 engines");
  EXPECT_EQ(ErrorOf(ParseFdinfo(regions + "drm-total-x: 1")), "line 66: more than 64 regions");
  EXPECT_EQ(ErrorOf(ParseFdinfo(std::string(65537, ' '))), "it is over 65536 bytes");
}

}  // namespace
}  // namespace accelstat
