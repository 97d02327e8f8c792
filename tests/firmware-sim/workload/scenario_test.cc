#include "firmware-sim/workload/scenario.h"

#include <map>

#include "firmware-sim/workload/network_pool.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

const std::string kTenant = "[[tenant]]\nuid = 1\nnetwork = \"mobilenet\"\n";

std::string ScenarioError(const std::string& text) {
  return ErrorOf(ParseScenario(text, "s.toml"));
}

std::string Repeated(const std::string& text, size_t times) {
  std::string out;
  for (size_t i = 0; i < times; ++i) out += text;
  return out;
}

std::string TenantRunning(const std::string& network) {
  return fmt::format("[[tenant]]\nuid = 1\nnetwork = '{}'\ncount = 1\n", network);
}

TEST(Scenario, ReadsEveryKeyOfVersion1) {
  const Scenario scenario = Must(LoadScenario(SourcePath("tests/data/scenarios/version-1.toml")));
  EXPECT_EQ(scenario.seed, 42);
  EXPECT_EQ(scenario.duration_ns, 90'000'000'000);
  EXPECT_EQ(scenario.device.frequency_khz, 845'000);
  EXPECT_EQ(scenario.device.cache_bytes, 1'000'000);
  EXPECT_EQ(scenario.device.sustained_power_percent, 60);
  EXPECT_EQ(scenario.device.suspend_after_ns, 250'000'000);
  ASSERT_EQ(scenario.tenants.size(), 2);
  const Tenant &first = scenario.tenants[0], &second = scenario.tenants[1];
  EXPECT_EQ(first.uid, -5);
  EXPECT_EQ(first.uids, 3);
  EXPECT_EQ(first.network->name, "resnet18");
  EXPECT_EQ(first.arrival, Arrival::kBursts);
  EXPECT_EQ(first.burst, 8);
  EXPECT_EQ(first.every_ns, 10'000'000);
  EXPECT_EQ(first.priority, Priority::kRealtime);
  EXPECT_TRUE(first.all_clusters);
  EXPECT_EQ(first.start_ns, 1'000'000'000);
  EXPECT_EQ(first.end_ns, 2'500'000'000);
  EXPECT_EQ(first.count, 100);
  EXPECT_EQ(second.network, first.network);
  EXPECT_EQ(second.arrival, Arrival::kPoisson);
  EXPECT_EQ(second.every_ns, 2'500'000);
  EXPECT_EQ(second.priority, Priority::kLow);
  EXPECT_FALSE(second.all_clusters);
}

TEST(Scenario, OneJobNeedsNoInterval) {
  const Scenario scenario = Must(ParseScenario("\xEF\xBB\xBF" + kTenant + "count = 1\r\n", "s"));
  EXPECT_GE(scenario.tenants.at(0).every_ns, 1'000);
  EXPECT_EQ(scenario.tenants[0].priority, Priority::kNormal);
  EXPECT_EQ(scenario.duration_ns, std::nullopt);
}

TEST(Scenario, AnUnsignedUidIsTheSame32Bits) {
  for (const auto& [keys, uid] :
       std::map<std::string, int32_t>{{"uid = 2147483649\nuids = 16777216", -2'147'483'647},
                                      {"uid = 3000000000", -1'294'967'296},
                                      {"uid = 4294967294\nuids = 2", -2},
                                      {"uid = 4294967295", -1}}) {
    const std::string text = "[[tenant]]\nnetwork = 'mobilenet'\ncount = 1\n" + keys;
    EXPECT_EQ(Must(ParseScenario(text, "s")).tenants.at(0).uid, uid);
  }
}

TEST(Scenario, ErrorsNameThePlaceAndTheFix) {
  const std::string timed = kTenant + "rate = 1\n";
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {"sead = 1", "1:1: unknown key 'sead'; did you mean 'seed'?"},
           {"[[tenants]]", "1:3: unknown key 'tenants'; did you mean 'tenant'?"},
           {"[tenant]", "1:1: tenant: expected [[tenant]] sections"},
           {"version = 2\nnew = 1", "1:11: version: this release reads version 1"},
           {"duration = nan", "1:12: duration: expected a time"},
           {"duration = -1", "1:12: duration: expected a time"},
           {"duration = '5'", "1:12: duration: '5' is not a time"},
           {"[device]\nsustained_power_percent = 0", "2:27: sustained_power_percent: expected an"},
           {"[[tenant]]\nuid = 1\nnetwrok = 'x'", "3:1: unknown key 'netwrok'; did you mean"},
           {"[[tenant]]\nuid = 1", "1:1: network: missing"},
           {"[[tenant]]\nuid = -2147483648", "2:7: uid: -2147483648 is reserved"},
           {"[[tenant]]\nuid = 2147483647\nuids = 2", "3:8: uids: the last uid would be"},
           {"[[tenant]]\nuid = 2147483648", "2:7: uid: 2147483648 is reserved"},
           {"[[tenant]]\nuid = 4294967296", "2:7: uid: expected an integer"},
           {"[[tenant]]\nuid = 4294967295\nuids = 2",
            "3:8: uids: the last uid would be 4294967296"},
           {TenantRunning("resnet"), "3:11: network: no file or built-in network is named"},
           {TenantRunning("-"), "3:11: network: '-' is not a regular file"},
           {kTenant, "1:1: every: missing"},
           {kTenant + "every = '999ns'", "4:9: every: expected at least 1.0 us"},
           {kTenant + "rate = 0", "4:8: rate: expected a number"},
           {timed + "every = 1", "4:8: rate: give either rate or every"},
           {timed + "arrival = 'poison'", "5:11: arrival: unknown value 'poison'; did you mean"},
           {timed + "arrival = 'bursts'", "1:1: burst: missing"},
           {timed + "arrival = 'bursts'\nburst = 1025", "6:9: burst: expected an integer from 1"},
           {timed + "burst = 2", "5:9: burst: only goes with"},
           {timed + "priority = 'hihg'", "5:12: priority: unknown priority 'hihg'; did you mean"},
           {timed + "clusters = 2", "5:12: clusters: unknown value '2'; expected one of: 1, all"},
           {timed + "start = 2\nend = 2", "6:7: end: must be later than start"},
       }) {
    EXPECT_THAT(ScenarioError(text), StartsWith("s.toml:" + message));
  }
  EXPECT_THAT(ScenarioError(kTenant + "every = 10ms"), HasSubstr("need quotes"));
}

TEST(Scenario, WarnsWhenNothingWouldRun) {
  EXPECT_THAT(Must(ParseScenario("", "s")).warnings, ElementsAre(HasSubstr("no [[tenant]]")));
  EXPECT_THAT(Must(ParseScenario("duration = 1\n" + kTenant + "rate = 1\nstart = 1", "s")).warnings,
              ElementsAre(HasSubstr("never runs")));
}

TEST(Scenario, LoadsEachTopologyOnceFromItsOwnFolder) {
  const TempDir dir;
  const std::string csv = dir.Write("n.csv", "Layer,M,N,K,Sparsity\na,1,2,3,2:4\n");
  const Scenario scenario =
      Must(LoadScenario(dir.Write("s.toml", TenantRunning("n.csv") + TenantRunning(csv))));
  EXPECT_EQ(scenario.tenants.at(0).network->layers.at(0).k, 3);
  EXPECT_EQ(scenario.tenants.at(0).network, scenario.tenants.at(1).network);
  EXPECT_THAT(scenario.warnings, ElementsAre(HasSubstr("Sparsity")));

  NetworkPool no_files(std::nullopt);
  EXPECT_FALSE(ParseScenarioWith(TenantRunning(csv), "s", no_files).ok());
}

TEST(Scenario, EnforcesLimits) {
  const std::string one = TenantRunning("mobilenet");
  EXPECT_EQ(Must(ParseScenario(Repeated(one, 10'000), "s")).tenants.size(), 10'000);
  EXPECT_EQ(ScenarioError(one + "uids = 1_000_000"), "no error");
  EXPECT_EQ(ScenarioError(one + "# " + Repeated("[a.", 100)), "no error");
  EXPECT_THAT(ScenarioError(Repeated(one + "uids = 9_000_000\n", 2)), HasSubstr("16777216 in all"));
  EXPECT_THAT(ScenarioError(Repeated("[[tenant]]\n", kMaxTenants + 1)), HasSubstr("65536 entries"));
  EXPECT_THAT(ScenarioError("a = " + Repeated("[", 100'000)), HasSubstr("8 nested levels"));
  EXPECT_THAT(ScenarioError(Repeated("'a'.", 100'000) + "a = 1"), HasSubstr("8 nested levels"));
  EXPECT_THAT(ScenarioError(Repeated("[a.b]\n", 1'001)), HasSubstr("1000 dotted keys"));
  EXPECT_THAT(ScenarioError(std::string(kMaxScenarioBytes + 1, ' ')), HasSubstr("larger than"));

  const TempDir dir;
  std::string text;
  for (size_t i = 0; i <= kMaxScenarioLayers / kMaxLayers; ++i) {
    text += TenantRunning(dir.Write(std::to_string(i), "DP,1,1,1,1,65536,1,1"));
  }
  EXPECT_THAT(ScenarioError(text), HasSubstr("1048576 layers in all"));
}

TEST(ShippedScenarios, LoadByNameAndOnlyTheDefaultsAreEndless) {
  EXPECT_THAT(BuiltinScenarioNames(),
              ::testing::IsSupersetOf(
                  {"default", "contention", "throttling", "cache-thrash", "many-uids", "light"}));
  for (const std::string_view name : BuiltinScenarioNames()) {
    const Scenario scenario = Must(LoadScenario(std::string(name)));
    EXPECT_THAT(scenario.warnings, IsEmpty()) << name;
    EXPECT_EQ(scenario.duration_ns.has_value(), name != "default" && name != "light") << name;
  }
  EXPECT_EQ(Must(LoadScenario("Many_Uids")).tenants.at(0).uids, 5'000);
  EXPECT_THAT(ErrorOf(LoadScenario("throtling")), HasSubstr("did you mean 'throttling'?"));
}

TEST(Scenario, WhatWouldNotFitInMemoryIsRefused) {
  EXPECT_THAT(ScenarioError("a = [" + Repeated("1,", 1'000'001) + "]"),
              HasSubstr("1000000 list items"));
  EXPECT_THAT(ScenarioError(Repeated("a=1\n", 1'000'001)), HasSubstr("1000000 keys"));
  const TempDir dir;
  std::string tenants;
  for (const char* name : {"a", "b", "c", "d"}) {
    tenants += TenantRunning(dir.Write(name, "DP" + std::string(254, 'n') + ",1,1,1,1,65536,1,1"));
  }
  EXPECT_THAT(ScenarioError(tenants), HasSubstr("layer names and warnings take more"));
}

}  // namespace
}  // namespace accelstat
