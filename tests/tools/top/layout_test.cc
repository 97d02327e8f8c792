#include "tools/accelctl/top/layout.h"

#include <set>
#include <sstream>

#include "tests/support/files.h"

namespace accelstat::top {
namespace {

constexpr const char* kLongName = "a-service-account-with-a-long-name";

Sample Crowd(uint32_t devices) {
  Sample sample;
  for (uint32_t i = 0; i < devices; ++i) {
    DeviceUse& device = sample.devices.emplace_back();
    device.info.set_index(i);
    device.info.set_chip("janeiro");
    device.info.set_clusters(1);
    device.info.mutable_health()->set_status(i == 1 ? "unresponsive" : "ok");
    device.info.mutable_health()->set_frequency_khz(845'000);
    device.busy = 0.231;
    device.dram = device.l1 = {768 << 20, 1536 << 20};
    for (const int64_t uid : {1047, 10087, 2'000'000'000}) {
      sample.users.push_back({i, uid, 0.125, 687'260, 768 << 20});
    }
  }
  return sample;
}

std::vector<std::string> Screen(const Sample& sample, const std::string& trouble, int width,
                                int height) {
  Rows rows;
  for (const UserUse& user : sample.users) rows.push_back(&user);
  const auto name = [](int64_t uid) -> std::string {
    if (uid == 1047) return "cameraserver";
    return uid == 10087 ? kLongName : "";
  };
  std::vector<std::string> screen;
  for (const Line& line : LayOut(sample, rows, trouble, {width, height}, name).lines) {
    std::string& text = screen.emplace_back();
    for (const Span& span : line) text += span.text;
  }
  return screen;
}

// Whether a word of the screen is one that Crowd or the layout has, whole.
bool IsWhole(const std::string& word) {
  static const std::set<std::string> known = [] {
    std::istringstream words(
        "accel0 accel1 accel2 ok unresponsive STALE 845 MHz janeiro, 1 cluster 100% 0% busy 23.1% "
        "DRAM L1 50% 768.0 MiB / 1.5 GiB devices 1-1 1-2 of 3 3; unwell unwell; [ and ] scroll "
        "USER UID DEV SHAREv TIME MEMORY cameraserver 1047 10087 2000000000 0 2 12.5% 687.26 ms "
        "q quit s share t time m memory n name u uid r reverse "
        "reconnecting reconnecting: connection refused refused; these figures are stale");
    return std::set<std::string>(std::istream_iterator<std::string>(words), {});
  }();
  const bool drawing = word.find_first_not_of("#.|") == std::string::npos;
  const bool place = word.starts_with("1-") && (word.ends_with("/3") || word.ends_with("/9"));
  return drawing || place || word == kLongName || known.contains(word);
}

void ExpectNothingCut(const std::string& line) {
  std::istringstream words(line);
  for (std::string word; words >> word;) EXPECT_TRUE(IsWhole(word)) << word << " in: " << line;
  for (const std::string figure : {"845 MHz", "768.0 MiB", "1.5 GiB", "687.26 ms"}) {
    EXPECT_EQ(line.find(figure.substr(0, figure.find(' '))), line.find(figure)) << line;
  }
}

TEST(TopLayout, CutsNoWordOrFigureAtAnySize) {
  for (const uint32_t devices : {1u, 3u}) {
    const Sample sample = Crowd(devices);
    for (const char* trouble : {"", "reconnecting: connection refused"}) {
      for (const int height : {1, 3, 5, 6, 12, 40}) {
        for (int width = 1; width <= 100 && !HasFailure(); ++width) {
          SCOPED_TRACE(fmt::format("{} x {}", width, height));
          for (const std::string& line : Screen(sample, trouble, width, height)) {
            EXPECT_LE(std::ssize(line), width) << line;
            ExpectNothingCut(line);
          }
        }
      }
    }
  }
}

TEST(TopLayout, ProcessesShareTheScreenWithUsersAtAnySize) {
  Sample sample = Crowd(1);
  for (int pid = 4000; pid < 4030; ++pid) {
    accel::v1::ProcessUsage& info =
        sample.processes.emplace_back(ProcessRow{.share = 0.5, .estimated = true}).info;
    info.set_pid(pid);
    info.set_uid(1047);
    info.set_command("python");
    info.set_job(pid == 4000 ? "container:" + std::string(64, 'a')
                             : "unit:" + std::string(200, 'b'));
  }
  EXPECT_THAT(
      Screen(sample, "", 80, 30),
      testing::AllOf(
          testing::Contains(testing::ContainsRegex("^cameraserver +1047")),
          testing::Contains(testing::ContainsRegex("4000 .*~50.0% .*python +container:a{12} *$")),
          testing::Contains(testing::ContainsRegex("4001 .*unit:b+\\.\\.\\.$"))));
  for (int height = 1; height <= 30; ++height) {
    for (int width = 1; width <= 100; width += 9) {
      const std::vector<std::string> screen = Screen(sample, "", width, height);
      EXPECT_EQ(std::ssize(screen), height);
      for (const std::string& line : screen) EXPECT_LE(std::ssize(line), width) << line;
    }
  }
}

TEST(TopLayout, ANarrowScreenKeepsWhoAndHowMuch) {
  EXPECT_THAT(Screen(Crowd(1), "", 24, 10),
              testing::IsSupersetOf({"cameraserver       12.5%", "10087              12.5%",
                                     "2000000000         12.5%"}));
}

}  // namespace
}  // namespace accelstat::top
