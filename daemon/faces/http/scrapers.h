#pragma once

#include <compare>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proto/base/time.h"

namespace accelstat {

// Numbers of a device's series, counted from the oldest.
struct SeriesCount {
  size_t uids = 0, jobs = 0, holders = 0;

  auto operator<=>(const SeriesCount&) const = default;
};
using SeriesCounts = std::vector<SeriesCount>;  // By device.

// Remembers which series each scraper has seen. rate() misses the value that a series starts
// with, so a known scraper is shown each new series as 0 first. An unknown one gets true values: it
// may have seen them before, and a 0 would look like a counter reset.
class Scrapers {
 public:
  struct Scraper {
    SeriesCounts latest;      // At its last scrape.
    SeriesCounts introduced;  // Series that show true values. It only grows, so none falls.
    Clock::time_point seen_at;
  };
  // The last scrape on one connection. This tells apart two scrapers that have the same name.
  struct Visit {
    std::shared_ptr<Scraper> scraper;
    SeriesCounts latest;
  };

  // Notes a scrape while there are `existing` series. Returns how many may show their true values.
  SeriesCounts Note(const std::string& name, Visit& visit, const SeriesCounts& existing);

 private:
  void MakeRoom();

  std::map<std::string, std::shared_ptr<Scraper>> by_name_;
};

}  // namespace accelstat
