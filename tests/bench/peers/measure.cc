#include "tests/bench/peers/measure.h"

#include <fcntl.h>

#include <cmath>
#include <random>

#include "proto/abi/usage_buffer.h"
#include "proto/base/time.h"
#include "proto/chips/chip.h"

namespace accelstat {
namespace {

double Quantile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  return values[static_cast<size_t>(std::lround(share * static_cast<double>(values.size() - 1)))];
}

std::string ShortTime(double ns) {
  return ns < 100 ? fmt::format("{:.1f} ns", ns) : FormatDurationNs(ns);
}

}  // namespace

Figure Figure::Of(const std::vector<std::vector<double>>& rounds) {
  std::vector<double> all, medians;
  for (const std::vector<double>& round : rounds) {
    all.insert(all.end(), round.begin(), round.end());
    medians.push_back(Quantile(round, 0.5));
  }
  const double median = Quantile(all, 0.5);
  return {median, Quantile(all, 0.99),
          (Quantile(medians, 0.75) - Quantile(medians, 0.25)) / 2 / median};
}

std::string Figure::Time() const {
  return fmt::format("{} ±{:.0f}%, p99 {}", ShortTime(median), 100 * spread, ShortTime(p99));
}

std::vector<Figure> Interleave(const std::vector<std::function<void()>>& rivals, int rounds,
                               int calls, double units) {
  std::vector<std::vector<std::vector<double>>> samples(rivals.size());
  for (const auto& rival : rivals) rival();
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < rivals.size(); ++i) {
      for (double& sample : samples[i].emplace_back(static_cast<size_t>(calls))) {
        const Clock::time_point start = Clock::now();
        rivals[i]();
        sample = static_cast<double>(ToNs(Clock::now() - start)) / units;
      }
    }
  }
  std::vector<Figure> figures(samples.size());
  std::transform(samples.begin(), samples.end(), figures.begin(), Figure::Of);
  return figures;
}

void PrintRow(const std::string& work, const std::string& ours, const std::string& beside,
              double result, const std::string& unit, Target target) {
  const bool at_most = target.kind == Target::kAtMost;
  const bool met = at_most ? result <= target.bound : result >= target.bound;
  fmt::print("| {} | {} | {} | {:.{}f}{} | {} |\n", work, ours, beside, result,
             result < 0.2  ? 3
             : result < 10 ? 2
                           : 0,
             unit,
             target.kind == Target::kNone ? ""
                                          : fmt::format("{} {:g}: {}", at_most ? "≤" : "≥",
                                                        target.bound, met ? "met" : "**missed**"));
  std::fflush(stdout);
}

void Compare(const std::string& work, const Figure& ours, const std::string& rival,
             const Figure& theirs, Target target) {
  const bool faster = target.kind == Target::kAtLeast;
  PrintRow(work, ours.Time(), rival + ": " + theirs.Time(),
           faster ? theirs.median / ours.median : ours.median / theirs.median,
           faster ? "x as fast" : "x the time", target);
}

void ReadWhole(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  char text[64 << 10];
  ssize_t got = 0;
  while ((got = read(file.get(), text, sizeof text)) > 0) {
  }
  if (got < 0) Must(SystemError("{}", path));
}

std::vector<std::vector<uint8_t>> SyntheticBuffers(uint32_t uids, size_t buffers) {
  std::mt19937 random(1);
  const auto below = [&random](uint32_t end) { return static_cast<uint32_t>(random() % end); };
  std::vector<Record> records;
  for (uint32_t i = 0, named = 0; i < buffers * 170; ++i) {
    const uint32_t uid = named < uids ? named : below(uids);
    if (i % 10 == 9) {
      records.push_back({RecordType::kCounter, below(11), below(1000)});
    } else {
      records.push_back(TpuUsageRecord(static_cast<int32_t>(10'000 + uid),
                                       Janeiro().frequencies_khz[below(4)], below(100'000)));
      ++named;
    }
  }
  return PackRecords(2, records);
}

}  // namespace accelstat
