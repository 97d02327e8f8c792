// What each release wrote still opens, and what it had is still there. See README.md.
#include <google/protobuf/descriptor.pb.h>

#include "proto/base/text.h"
#include "tests/daemon/sources/real_device.h"

namespace accelstat {
namespace {

class Release : public testing::TestWithParam<std::string> {
 protected:
  static std::string Released(const std::string& name) {
    return SourcePath(fmt::format("tests/compat/{}/{}", GetParam(), name));
  }
  static void ExpectStateOpens(const std::string& ending);
};

INSTANTIATE_TEST_SUITE_P(Commit, Release, testing::Values("cc304e8", "bc9ea2c"),
                         [](const auto& commit) { return commit.param; });

// JSON may gain fields, and nothing else.
void ExpectKept(const Json& released, const Json& now) {
  for (const Json& change : Json::diff(released, now)) {
    const Json::json_pointer path(change["path"].get<std::string>());
    EXPECT_TRUE(change["op"] == "add" && now[path.parent_pointer()].is_object()) << change;
  }
}

// Without what depends on the machine and on the time of asking.
Json ReleasedBill(const std::string& path) {
  Json bill = Json::parse(Slurp(path));
  for (Json& row : bill["rows"]) row.erase("user");
  for (const char* now : {"until", "until_unix_s"}) bill.erase(now);
  return bill;
}

void Release::ExpectStateOpens(const std::string& ending) {
  const TempDir dir;
  std::filesystem::copy(Released(ending), dir / "state");
  Json stats = Json::parse(Slurp(Released(ending + "-stats.json")));
  stats.erase("device");  // The new firmware's.
  const Json bill = ReleasedBill(Released(ending + "-report.json"));
  ExpectKept(bill,
             Json::parse(Output("accelctl report --by minute --json --state " + dir / "state")));

  for (int start = 1; start <= 2; ++start) {
    const TestDaemon daemon("--no-mount --chip rio --speed 0 --idle --state " + dir / "state");
    ExpectKept(stats, daemon.CtlJson("stats"));
    ExpectKept(bill, daemon.CtlJson("report --by minute"));
    std::string files;
    for (const char* name :
         {"tpu_usage", "inference_count", "fw_thread_stats", "firmware/gap_count"}) {
      files += Must(daemon.Connect().Get(name)).text();
    }
    EXPECT_EQ(files, Slurp(Released(ending + "-files.txt")));
  }
}

TEST_P(Release, StoppedStateOpensWholeAndAgainAfterWeHaveWrittenIt) { ExpectStateOpens("stopped"); }
TEST_P(Release, KilledStateOpensWholeAndAgainAfterWeHaveWrittenIt) { ExpectStateOpens("killed"); }

// Only the second release read real devices.
std::string RealSample(const std::string& name) {
  return SourcePath("tests/compat/bc9ea2c/real" + name);
}
constexpr char kWholeBill[] = "report --per job --idle --by minute";

TEST(ReleasedRealDevice, StatesAndBackupGiveTheSameBills) {
  for (const auto& [sample, suffix] :
       {std::pair("-stopped", ""), {"-killed", ""}, {"-backup", ".db"}}) {
    ExpectKept(ReleasedBill(RealSample(sample) + "-report.json"),
               Json::parse(Output(fmt::format("accelctl {} --json --state {}{}", kWholeBill,
                                              RealSample(sample), suffix))));
  }
}

TEST(ReleasedRealDevice, RecordingGivesTheSameTotalsAndBill) {
  ExpectKept(Json::parse(Slurp(RealSample("-replay.json"))),
             Json::parse(Output("accelctl replay --json " + RealSample(".rec"))));
  const TestDaemon daemon("--no-mount --replay " + RealSample(".rec"));
  ExpectKept(ReleasedBill(RealSample("-replay-report.json")), daemon.CtlJson(kWholeBill));
}

// The release began at step 1 and stopped at step 3. make-host says what a step uses.
TEST(ReleasedRealDevice, AClientThatRunsAcrossTheUpgradeIsChargedOnce) {
  for (const char* sample : {"-stopped", "-killed"}) {
    const TempDir dir;
    std::filesystem::copy(RealSample(sample), dir / "state");
    for (const uint64_t step : {5u, 6u}) {
      Output(fmt::format("{} {} {}", SourcePath("tests/compat/make-host"), dir / "host", step));
      const TestDaemon daemon(
          fmt::format("--no-mount --source drm --source edgetpu --sysfs {0}/host/sys --procfs "
                      "{0}/host/proc --state {0}/state",
                      dir.path()));
      const Json bill = daemon.CtlJson("report --per job --idle");
      const uint64_t steps = step - 1;
      EXPECT_EQ(SumsOf(bill), (Sums{{"1001 slurm:7", 3000 * steps},
                                    {"1002 unit:infer.service", 2000 * steps},
                                    {"1003 unit:app-diary-300.scope", 1000 * steps},
                                    {"1004", 700 * steps}}));
      uint64_t energy_uj = 0;
      for (const auto& [account, part_uj] : SumsOf(bill, "energy_uj")) energy_uj += part_uj;
      EXPECT_EQ(energy_uj, 6'000'000 * steps);
      EXPECT_EQ(daemon.Number("inference_count", 1), 5 * steps);
    }
  }
}

TEST_P(Release, RecordingReplaysToTheSameTotals) {
  ExpectKept(Json::parse(Slurp(Released("run-replay.json"))),
             Json::parse(Output("accelctl replay --json " + Released("run.rec"))));
}

TEST_P(Release, ScenarioGivesTheSameLedger) {
  TestFirmware firmware("--chip rio --speed max --scenario " + Released("scenario.toml"));
  const TestDaemon daemon("--no-mount --device " + firmware.path());
  Output(daemon.Ctl("wait"));
  const Json ledger = Json::parse(Slurp(Released("ledger.json")))["totals"];
  const Json stats = daemon.CtlJson("stats"), now = firmware.StopForLedger();
  ExpectEqualsLedger(stats, now);
  ExpectKept(ledger, now);
}

TEST_P(Release, FlagsFilesAndSeriesAreAllThere) {
  SKIP_WITHOUT_FUSE();
  const std::string now = "\n" + Output(SourcePath("tests/compat/list-surface"));
  const std::string released = Slurp(Released("surface.txt"));
  for (const std::string_view line : Split(released, '\n')) {
    EXPECT_TRUE(line.empty() || now.find(fmt::format("\n{}\n", line)) != std::string::npos) << line;
  }
}

void ExpectValuesKept(const google::protobuf::EnumDescriptor& released) {
  const auto* now = accel::v1::Request::descriptor()->file()->pool()->FindEnumTypeByName(
      std::string(released.full_name()));
  ASSERT_NE(now, nullptr) << released.full_name();
  for (int i = 0; i < released.value_count(); ++i) {
    const auto* value = now->FindValueByName(std::string(released.value(i)->name()));
    EXPECT_TRUE(value != nullptr && value->number() == released.value(i)->number())
        << released.value(i)->full_name();
  }
}

std::string Declaration(const google::protobuf::FieldDescriptor& field) {
  google::protobuf::FieldDescriptorProto declaration;
  field.CopyTo(&declaration);
  declaration.clear_json_name();  // protoc adds it to a descriptor set, but not to generated code.
  return declaration.DebugString();
}

void ExpectFieldsKept(const google::protobuf::Descriptor& released) {
  for (int i = 0; i < released.field_count(); ++i) {
    const google::protobuf::FieldDescriptor& field = *released.field(i);
    const auto* now = accel::v1::Request::descriptor()->file()->pool()->FindFieldByName(
        std::string(field.full_name()));
    ASSERT_NE(now, nullptr) << field.full_name();
    EXPECT_EQ(Declaration(*now), Declaration(field));
    if (field.enum_type() != nullptr) ExpectValuesKept(*field.enum_type());
  }
  for (int i = 0; i < released.nested_type_count(); ++i) ExpectFieldsKept(*released.nested_type(i));
}

TEST_P(Release, MessagesKeepEveryFieldAndValue) {
  google::protobuf::FileDescriptorSet files;
  ASSERT_TRUE(files.ParseFromString(
      Output(fmt::format("protoc -I{} -o/dev/stdout accel.proto", Released("")))));
  google::protobuf::DescriptorPool pool;
  const google::protobuf::FileDescriptor& released = *pool.BuildFile(files.file(0));
  ASSERT_GT(released.message_type_count(), 40);
  for (int i = 0; i < released.message_type_count(); ++i)
    ExpectFieldsKept(*released.message_type(i));
}

TEST_P(Release, AUsersProgramPrintsTheSame) {
  const TempDir dir;
  const TestDaemon daemon("--no-mount --chip rio --speed 0 --idle");
  EXPECT_EQ(
      Output(fmt::format("compat_user {} {} {}", daemon.socket(), Released("run.rec"), dir.path())),
      Slurp(Released("user.txt")));
}

}  // namespace
}  // namespace accelstat
