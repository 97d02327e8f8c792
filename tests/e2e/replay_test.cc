#include "proto/base/text.h"
#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

std::string Dump(const std::string& name) {
  return SourcePath("tests/data/usage/" + name + ".bin");
}

std::map<std::string, std::string> Sections(const std::string& text) {
  std::map<std::string, std::string> files;
  std::string name;
  for (const std::string_view line : Split(text, '\n')) {
    if (line.starts_with("==> ")) {
      files[name = line.substr(4, line.size() - 8)];
    } else if (!line.empty()) {
      files[name] += std::string(line) + "\n";
    }
  }
  return files;
}

class Conformance : public testing::TestWithParam<std::string> {
 protected:
  std::string chip_ = "--chip " + GetParam().substr(0, GetParam().find('-'));
  std::map<std::string, std::string> expected_ =
      Sections(Slurp(SourcePath("tests/data/usage/" + GetParam() + ".expected")));
};

TEST_P(Conformance, ThroughReplay) {
  auto shown = Sections(Output(fmt::format("accelctl replay {} {}", chip_, Dump(GetParam()))));
  ASSERT_GE(expected_.size(), 14u);
  for (const auto& [name, text] : expected_) EXPECT_EQ(shown[name], text) << name;
}

TEST_P(Conformance, ThroughAMount) {
  SKIP_WITHOUT_FUSE();
  const TestDaemon daemon(chip_ + " --replay " + Dump(GetParam()));
  for (const auto& [name, text] : expected_)
    EXPECT_EQ(Output("cat " + daemon.Usage(name)), text) << name;
}

TEST_P(Conformance, ThroughTextAndPipes) {
  const std::string dump = Dump(GetParam()), replay = "accelctl replay " + chip_;
  const std::string direct = Output(replay + " " + dump);
  for (const char* form : {"xxd {}", "hexdump -C {}", "accelctl decode {} | accelctl encode -",
                           "accelctl decode {} | accelctl encode --form packed - | xxd"}) {
    EXPECT_EQ(Output(fmt::format(fmt::runtime(form), dump) + " | " + replay + " -"), direct)
        << form;
  }
}

INSTANTIATE_TEST_SUITE_P(Usage, Conformance,
                         testing::Values("janeiro-v1", "janeiro-v1-odd", "janeiro-v2",
                                         "janeiro-v2-dvfs", "janeiro-v2-wide", "rio-v2",
                                         "rio-v2-odd"));

TEST(ReplayCommand, RejectsABadBufferWholeAndCountsTheRest) {
  const TempDir dir;
  // Synthetic. The middle buffer claims 255 records of 24 bytes.
  const Outcome outcome = Shell("accelctl encode " + dir.Write("in", R"(
    counter inference_count value=3
    buffer raw
    raw 0c000200 ff000000 18000000 03000000 00000000 02000000 64000000 00000000 00000000
    buffer
    counter inference_count value=4)") +
                                " | accelctl replay -");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              testing::ContainsRegex("offset 4096.*255 records of 24 bytes do not fit"));
  EXPECT_EQ(Sections(outcome.out)["inference_count"], "7\n");
}

TEST(ReplayCommand, WarnsOfAnotherChipAndGivesJson) {
  const Outcome outcome = Shell("accelctl replay --json " + Dump("rio-v2"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("not listed for janeiro"));
  EXPECT_THAT(outcome.err, HasSubstr("record_unknown_cluster"));
  // From rio-v2-odd.expected: 4056 6311 0.
  const Json rio = Json::parse(Output("accelctl replay --chip rio --json " + Dump("rio-v2-odd")));
  EXPECT_EQ(rio["metrics"]["inference_count"], 4056 + 6311);
  EXPECT_EQ(rio["clusters"][1]["metrics"]["inference_count"], 6311);
}

TEST(ReplayCommand, DecodesToJsonLines) {
  const Json buffer = Json::parse(
      Output("echo tpu_usage uid=-5 khz=7 us=9 | accelctl encode - | accelctl decode --json -"));
  EXPECT_EQ(buffer["records"][0], Json::parse(R"({"offset":12,"type":1,"uid":-5,"khz":7,
                                                  "duration_us":9,"cluster":0})"));
}

TEST(ReplayCommand, ATypingErrorKeepsTheOldOutput) {
  const TempDir dir;
  const std::string out = dir.Write("out", "precious");
  EXPECT_EQ(Shell("printf 'frequency khz=1\\nnonsense\\n' | accelctl encode - -o " + out).status,
            1);
  EXPECT_EQ(Slurp(out), "precious");
}

TEST(CommandLines, ExitWithOneForFailureAndTwoForWrongUsage) {
  for (const char* wrong :
       {"accelctl", "accelctl stast", "accelctl get", "accelctl advance soon",
        "accelctl replay --chip x f", "acceld --idle --scenario x", "acceld --devices 0",
        "acceld --scenario ''", "acceld --speed -1", "accel-fwsim"}) {
    EXPECT_EQ(Shell(wrong).status, 2) << wrong;
  }
  const Outcome missing = Shell("accelctl replay /nonexistent");
  EXPECT_EQ(missing.status, 1);
  EXPECT_EQ(missing.out, "");
  EXPECT_THAT(Shell("accelctl --socket /nonexistent stats").err, HasSubstr("start acceld"));
  EXPECT_EQ(Shell("accelctl replay " + Dump("janeiro-v2") + " >/dev/full").status, 1);
}

}  // namespace
}  // namespace accelstat
