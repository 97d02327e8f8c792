#include "firmware-sim/model/sweep.h"

#include <atomic>
#include <mutex>
#include <thread>

#include "firmware-sim/workload/placement.h"

namespace accelstat {
namespace {

// Threads share the work out by layers, so that one slow design does not leave the others idle.
void RunAllLayers(const Network& network, const SweepOptions& options,
                  std::vector<SweepPoint>& points) {
  const size_t layers = network.layers.size(), runs = layers * points.size();
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  size_t done = 0;
  const auto work = [&] {
    for (size_t run = next++; run < runs; run = next++) {
      SweepPoint& point = points[run / layers];
      const ArrayUsage usage =
          SimulateLayer(PlacedLayer(network, run % layers, point.array.activation_bytes()),
                        point.array, options.model);
      const std::lock_guard lock(mutex);
      point.usage += usage;
      if (options.progress) options.progress(++done);
    }
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min(options.threads, runs)) others.emplace_back(work);
  work();
}

bool Beats(const SweepPoint& one, const SweepPoint& other) {
  // SRAMs with no limit are larger than any others.
  const auto size_of = [](const SweepPoint& point) {
    return std::pair(!point.array.srams, SizeKb(point.array));
  };
  if (one.usage.cycles > other.usage.cycles || one.energy_pj > other.energy_pj ||
      size_of(one) > size_of(other))
    return false;
  return one.usage.cycles < other.usage.cycles || one.energy_pj < other.energy_pj ||
         size_of(one) < size_of(other);
}

}  // namespace

double SizeKb(const ArrayShape& array) {
  const SramSizes kb = array.srams ? array.srams->kb : SramSizes{};
  return static_cast<double>(array.rows * array.columns) / 8 +
         static_cast<double>(kb[kIfmap] + kb[kFilter] + kb[kOfmap]);
}

absl::StatusOr<std::vector<SweepPoint>> Sweep(const Network& network,
                                              const std::vector<ArrayShape>& designs,
                                              const SweepOptions& options) {
  std::vector<SweepPoint> points;
  points.reserve(designs.size());
  for (const ArrayShape& design : designs) {
    ACCEL_TRY(MeasureWork(network, design, options.model).status());
    points.push_back({.array = design});
  }
  RunAllLayers(network, options, points);
  for (SweepPoint& point : points) {
    point.energy_pj = Energy(point.usage, point.array, options.energy).pj();
  }
  for (SweepPoint& point : points) {
    point.unbeaten =
        std::ranges::none_of(points, [&](const SweepPoint& other) { return Beats(other, point); });
  }
  return points;
}

std::vector<const SweepPoint*> FastestFirst(const std::vector<SweepPoint>& points) {
  std::vector<const SweepPoint*> sorted;
  sorted.reserve(points.size());
  for (const SweepPoint& point : points) sorted.push_back(&point);
  std::ranges::stable_sort(sorted, {}, [](const SweepPoint* point) {
    return std::pair(point->usage.cycles, point->energy_pj);
  });
  return sorted;
}

}  // namespace accelstat
