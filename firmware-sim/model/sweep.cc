#include "firmware-sim/model/sweep.h"

#include <atomic>
#include <mutex>
#include <thread>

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
          SimulateLayer(network.layers[run % layers], point.array, options.model);
      const std::lock_guard lock(mutex);
      point.usage += usage;
      if (options.progress) options.progress(++done);
    }
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min(options.threads, runs)) others.emplace_back(work);
  work();
}

void MarkUnbeaten(std::vector<SweepPoint>& points) {
  const SweepPoint* best = nullptr;  // The most frugal of the faster ones.
  for (const SweepPoint* point : FastestFirst(points)) {
    const bool ties = best != nullptr && point->usage.cycles == best->usage.cycles &&
                      point->energy_pj == best->energy_pj;
    if (best != nullptr && point->energy_pj >= best->energy_pj && !ties) continue;
    points[static_cast<size_t>(point - points.data())].unbeaten = true;
    best = point;
  }
}

}  // namespace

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
  MarkUnbeaten(points);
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
