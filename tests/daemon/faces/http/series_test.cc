// The series per uid as a scraper sees them over time.
#include <csignal>

#include "daemon/faces/http/scrapers.h"
#include "tests/daemon/faces/http/scrape.h"

namespace accelstat {
namespace {

using Times = std::map<std::string, uint64_t>;

// Synthetic: `count` uids from `first` on take turns.
std::string Crowd(const TempDir& dir, int first, int count, int rate) {
  return " --scenario " +
         dir.Write(
             "s.toml",
             fmt::format("[[tenant]]\nuid = {}\nuids = {}\nnetwork = \"mobilenet\"\nrate = {}",
                         first, count, rate));
}

TEST(Series, EachKnownScraperSeesANewOneAt0First) {
  const TempDir dir;
  const HttpDaemon daemon("--no-mount --speed 0" + Crowd(dir, 7, 1, 10));
  const auto scrape = [&](const std::string& agent) {
    return UidSeriesTimes(ParseSamples(daemon.Curl("/metrics", "-A " + agent))).at("7");
  };
  for (const char* agent : {"a", "b"}) daemon.Curl("/metrics", fmt::format("-A {}", agent));
  Output(daemon.Ctl("advance 1s"));
  const uint64_t used = ParseTpuUsage(Output(daemon.Ctl("get tpu_usage"))).at(7);
  daemon.Curl("/metrics", "-I -A a");
  EXPECT_EQ(scrape("stranger"), used);
  for (const char* agent : {"a", "b"}) {
    EXPECT_EQ(scrape(agent), 0u);
    EXPECT_EQ(scrape(agent), used);
  }
}

TEST(Series, TwoServersOfOneNameBothSeeThe0AndNeverSeeItAgain) {
  Scrapers scrapers;
  Scrapers::Visit first, second, idle;
  const auto shown = [&](Scrapers::Visit& visit, size_t existing) {
    return scrapers.Note("name", visit, {{.uids = existing}})[0].uids;
  };
  for (Scrapers::Visit* visit : {&first, &second, &idle}) EXPECT_EQ(shown(*visit, 2), 2u);
  for (int i = 0; i < 1000; ++i) {
    Scrapers::Visit stranger;
    scrapers.Note(std::to_string(i), stranger, {{.uids = 2}});
  }
  EXPECT_EQ(shown(first, 3), 2u);
  EXPECT_EQ(shown(second, 3), 2u);
  EXPECT_EQ(shown(first, 3), 3u);
  EXPECT_EQ(shown(idle, 3), 3u);
}

TEST(Series, NoneFallsAcrossRestartsWithState) {
  const TempDir dir;
  const auto args = [&](int first, int places) {
    return fmt::format("--no-mount --speed 0 --state {} --max-uid-series {}{}", dir / "state",
                       places, Crowd(dir, first, 20, 100));
  };
  HttpDaemon daemon(args(100, 5));
  int first = 100;
  for (const auto& [signal, places] :
       {std::pair{SIGKILL, 8}, {SIGTERM, 8}, {SIGKILL, 8}, {SIGTERM, 30}, {SIGKILL, 30}}) {
    Output(daemon.Ctl("advance 100ms"));
    daemon.Scrape();
    Output(daemon.Ctl("advance 3s"));
    daemon.Scrape();
    const Times before = UidSeriesTimes(daemon.Scrape());
    uint64_t shown = 0, used = 0;
    for (const auto& [uid, us] : before) shown += us;
    for (const auto& [uid, us] : ParseTpuUsage(Output(daemon.Ctl("get tpu_usage")))) used += us;
    EXPECT_EQ(shown, used);
    daemon.Stop(signal);
    // Others become the busiest.
    daemon.Start("--listen localhost:0 " + args(first += 7, places));
    EXPECT_EQ(UidSeriesTimes(daemon.Scrape()), before);
  }
}

TEST(Series, ALargeUidIsNotNegative) {
  const TempDir dir;
  Output("echo 'tpu_usage uid=-1294967296 khz=845000 us=9' | accelctl encode - -o " + dir / "dump");
  const HttpDaemon daemon("--no-mount --replay " + dir / "dump");
  EXPECT_EQ(UidSeriesTimes(daemon.Scrape()), (Times{{"3000000000", 9}, {"overflow", 0}}));
}

}  // namespace
}  // namespace accelstat
