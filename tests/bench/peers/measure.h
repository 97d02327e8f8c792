// Timing of rivals in turns, and the table that tools/bench prints.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/e2e/harness/harness.h"

namespace accelstat {

struct Figure {
  double median = 0;
  double p99 = 0;
  double spread = 0;  // Half the range of the middle half of the rounds' medians, over the median.

  static Figure Of(const std::vector<std::vector<double>>& rounds);
  std::string Time() const;
};

// Nanoseconds for each of the `units` that one call does. In every round each rival gets `calls`
// timed calls in a row, so that drift in the machine falls on all alike.
std::vector<Figure> Interleave(const std::vector<std::function<void()>>& rivals, int rounds,
                               int calls, double units = 1);

struct Target {
  enum Kind { kNone, kAtMost, kAtLeast } kind = kNone;
  double bound = 0;
};
inline Target AtMost(double bound) { return {Target::kAtMost, bound}; }
inline Target AtLeast(double bound) { return {Target::kAtLeast, bound}; }

void PrintRow(const std::string& work, const std::string& ours, const std::string& beside,
              double result, const std::string& unit, Target target = {});
// With AtLeast the result is how many times faster we are, and otherwise how many times slower.
void Compare(const std::string& work, const Figure& ours, const std::string& rival,
             const Figure& theirs, Target target = {});

// Open, read to the end, close.
void ReadWhole(const std::string& path);
inline const std::string kSysfsAttribute = "/sys/kernel/uevent_seqnum";

// Synthetic full buffers, nine records in ten TPU usage, that name every one of the uids.
std::vector<std::vector<uint8_t>> SyntheticBuffers(uint32_t uids, size_t buffers);

void BenchIngest();
void BenchFiles();
void BenchSocket();
void BenchScale();
void BenchScan();
void BenchStore();
void BenchFleet();
void BenchBudget();
void BenchFootprint();
void BenchVirtualDevice();
[[noreturn]] void ServeConstant(const char* mount);

}  // namespace accelstat
