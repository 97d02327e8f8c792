#include "firmware-sim/model/array_config.h"

#include "tests/support/files.h"

namespace accelstat {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

std::string Described(const ArrayConfig& config) {
  return fmt::format("{}x{} {}, {} warnings", config.rows, config.columns,
                     config.dataflow ? DataflowName(*config.dataflow) : "none",
                     config.warnings.size());
}

TEST(ArrayConfig, ReadsEveryShippedConfig) {
  SKIP_WITHOUT_SHARED_DATA();
  std::map<std::string, std::string> read;
  for (const auto& file : std::filesystem::directory_iterator(SharedPath("networks/configs"))) {
    read[file.path().stem()] = Described(Must(LoadArrayConfig(file.path())));
  }
  const std::map<std::string, std::string> expected = {
      {"v1_scale", "32x32 os, 0 warnings"},    {"v2_eyeriss", "12x14 ws, 0 warnings"},
      {"v2_google", "256x256 ws, 0 warnings"}, {"v2_scale", "32x32 os, 0 warnings"},
      {"v3_eyeriss", "12x14 ws, 0 warnings"},  {"v3_google", "256x256 os, 0 warnings"},
      {"v3_scale", "32x32 ws, 0 warnings"}};
  EXPECT_EQ(read, expected);
}

TEST(ArrayConfig, ReadsFilesAsPeopleSaveThem) {
  for (const char* text :
       {"[architecture_presets]\nArrayHeight: 3\nArrayWidth: 5\nDataflow: is\n",
        "\xEF\xBB\xBF[ Architecture_Presets ]\r\n\r\nARRAYHEIGHT=3\r\narraywidth\t=\t5 \r\n"
        "dataflow = \"IS\"",
        "; mine\n# ArrayHeight: 9\narray_height: 3 # rows\n  ArrayWidth 5;\nDataflow:'is'\n"}) {
    EXPECT_EQ(Described(Must(ParseArrayConfig(text, "a.cfg"))), "3x5 is, 0 warnings") << text;
  }
}

TEST(ArrayConfig, ReadsEqueuesSections) {
  const ArrayConfig config = Must(ParseArrayConfig(
      "[Network]\nconv 7 7 3 3 3 5 1\n[Accelerator]\nArrayHeight: 5\nArrayWidth: 6\nDataflow: is\n",
      "a.cfg"));
  EXPECT_EQ(Described(config), "5x6 is, 1 warnings");
  EXPECT_THAT(config.warnings, ElementsAre(StartsWith("a.cfg:1: [Network] is ignored")));
}

TEST(ArrayConfig, WarnsOfWhatIsNotModelled) {
  const ArrayConfig config = Must(ParseArrayConfig(
      "ArrayHeight: 1\nArrayWidth: 4096\nInterfaceBandwidth: USER\nSparsitySupport: true\n"
      "IfmapCustomLayout: True\nFilterCustomLayout: 1\nUseRamulatorTrace: yes\nDataflw: os\n",
      "a.cfg"));
  EXPECT_THAT(config.warnings,
              testing::UnorderedElementsAre(StartsWith("a.cfg:3: InterfaceBandwidth USER is not"),
                                            StartsWith("a.cfg:4: SparsitySupport is not"),
                                            StartsWith("a.cfg:5: IfmapCustomLayout is not"),
                                            StartsWith("a.cfg:6: FilterCustomLayout is not"),
                                            StartsWith("a.cfg:7: UseRamulatorTrace is not"),
                                            StartsWith("a.cfg:8: unknown setting 'Dataflw'")));
}

TEST(ArrayConfig, ReadsTheMemory) {
  const auto read = [](const std::string& lines) {
    return Must(ParseArrayConfig("ArrayHeight: 1\nArrayWidth: 1\n" + lines, "a.cfg"));
  };
  const std::string sizes = "IfmapSramSzkB: 1\nFilterSramSz: 2\nofmapsramszkb = 3 \n";
  EXPECT_EQ(read(sizes).sram_kb, (SramSizes{1, 2, 3}));
  EXPECT_EQ(read(sizes + "Bandwidth: any\nInterfaceBandwidth: CALC").bandwidth, std::nullopt);
  EXPECT_EQ(read(sizes + "InterfaceBandwidth: user\nBandwidth: 7").bandwidth, 7u);
  const ArrayConfig partial = read("IfmapSramSzkB: 1\nBandwidth: 7,9\nInterfaceBandwidth: USER");
  EXPECT_EQ(partial.sram_kb, std::nullopt);
  EXPECT_EQ(partial.bandwidth, 7u);
  EXPECT_THAT(partial.warnings, ElementsAre(StartsWith("a.cfg: its SRAM sizes are ignored"),
                                            StartsWith("a.cfg:4: only the first Bandwidth")));
}

TEST(ArrayConfig, CountsUnknownSettingsPastTheTenth) {
  std::string text = "ArrayHeight: 1\nArrayWidth: 1\n";
  for (int i = 0; i < 100; ++i) text += "other: 1\n";
  const ArrayConfig config = Must(ParseArrayConfig(text, "a.cfg"));
  ASSERT_EQ(config.warnings.size(), 11u);
  EXPECT_EQ(config.warnings.back(), "a.cfg: 90 more unknown settings are ignored");
}

TEST(ArrayConfig, ErrorsNameTheLineAndTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "a.cfg: ArrayHeight is missing"},
      {"ArrayHeight: 4", "a.cfg: ArrayWidth is missing"},
      {"\nArrayHeight: 0", "a.cfg:2: ArrayHeight is '0'; write a whole number from 1 to 4096"},
      {"ArrayWidth: 4097", "a.cfg:1: ArrayWidth is '4097'"},
      {"ArrayWidth: 4,8", "a.cfg:1: ArrayWidth is '4,8'"},
      {"ArrayWidth: 4\narraywidth: 8", "a.cfg:2: arraywidth was already set on line 1"},
      {"Dataflow: rs", "a.cfg:1: 'rs' is not a dataflow"},
      {"InterfaceBandwidth: 10", "a.cfg:1: InterfaceBandwidth is '10'"},
      {"IfmapSramSzkB: 0", "a.cfg:1: IfmapSramSzkB: '0' is not an SRAM's size"},
      {"IfmapSramSzkB: 1\nIfmapSramSz: 1", "a.cfg:2: IfmapSramSz was already set on line 1"},
      {"ArrayHeight: 1\nArrayWidth: 1\nBandwidth: 0\nInterfaceBandwidth: USER",
       "a.cfg:3: '0' is not a bandwidth"},
      {"SparsitySupport: maybe", "a.cfg:1: SparsitySupport is 'maybe'"},
      {"[general", "a.cfg:1: '[general' lacks its closing"},
      {"a,1,2,3", "a.cfg:1: 'a,1,2,3' is not a setting"},
      {std::string(kMaxConfigBytes + 1, '\n'), "a.cfg: larger than the limit"}};
  for (const auto& [text, error] : cases) {
    EXPECT_THAT(ErrorOf(ParseArrayConfig(text, "a.cfg")), StartsWith(error));
  }
}

}  // namespace
}  // namespace accelstat
