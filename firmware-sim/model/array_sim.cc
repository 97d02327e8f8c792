#include "firmware-sim/model/array_sim.h"

#include "firmware-sim/model/layer_run.h"
#include "firmware-sim/model/window_walk.h"
#include "firmware-sim/workload/layers.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr uint64_t kEventsBetweenReports = 1 << 16;
// Keeps the sum of DRAM bytes within 64 bits.
constexpr uint64_t kMaxInputElements = uint64_t{1} << 60;

Layer AsModelled(const Layer& layer, FoldModel model) {
  return model == FoldModel::kEqueue ? RoundedDown(layer) : layer;
}

SpanDetails LayerSpanDetails(const Layer& layer, const ArrayUsage& usage, const ArrayShape& array) {
  const ArrayUtilization percent(usage, array);
  SpanDetails details = ShapeDetails(layer);
  details.insert(details.end(), {{"folds", usage.folds},
                                 {"overall_util_percent", percent.overall},
                                 {"mapping_efficiency_percent", percent.mapping},
                                 {"stall_cycles", usage.stall_cycles},
                                 {"bound", BoundName(usage)}});
  return details;
}

// Fails if the memory model cannot follow the layers within its limits.
absl::Status CheckWalks(const Network& network, const ArrayShape& array, FoldModel model) {
  uint64_t walked = 0;
  for (const Layer& written : network.layers) {
    const Layer layer = AsModelled(written, model);
    if (!NeedsWalk(layer)) continue;
    walked += Mapping(array, layer).elements_moved(kIfmap);
    if (WalkedInput(layer) > kMaxWalkedInput) {
      return Invalid(
          "layer {}: with SRAM sizes, a convolution's padded input is limited to {} elements; "
          "use a smaller batch, or --sram none",
          Quote(layer.name), kMaxWalkedInput);
    }
  }
  if (walked > kMaxWalkedReads) {
    return Invalid(
        "the convolutions' {} reads on a {}x{} array are past the limit of {}; use a larger "
        "array, or --sram none",
        walked, array.rows, array.columns, kMaxWalkedReads);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<uint64_t> CountFolds(const Network& network, const ArrayShape& array,
                                    FoldModel model) {
  uint64_t folds = 0;
  uint64_t inputs = 0;
  for (const Layer& layer : network.layers) {
    folds += Mapping(array, AsModelled(layer, model)).folds();
    inputs += layer.input_elements;
    if (inputs > kMaxInputElements) {
      return Invalid("{}: the layers' inputs are past the limit of 2^60 elements in all",
                     Printable(network.name));
    }
  }
  if (folds <= kMaxFolds) return folds;
  return Invalid(
      "{}: {} folds on a {}x{} array are past the limit of {}; use a larger array, another "
      "dataflow or fewer layers",
      Printable(network.name), folds, array.rows, array.columns, kMaxFolds);
}

absl::StatusOr<ArrayWork> MeasureWork(const Network& network, const ArrayShape& array,
                                      FoldModel model) {
  ArrayWork work;
  ACCEL_ASSIGN(work.folds, CountFolds(network, array, model));
  if (!array.srams) return work;
  ACCEL_TRY(At(Printable(network.name), CheckWalks(network, array, model)));
  if (array.has_bandwidth()) work.most_transfers = std::size(kOperands) * work.folds;
  return work;
}

absl::StatusOr<ArrayResult> SimulateArray(const Network& network, const ArrayShape& array,
                                          FoldModel model, Timeline* timeline,
                                          const std::function<void(uint64_t)>& progress) {
  ACCEL_ASSIGN(const ArrayWork work, MeasureWork(network, array, model));
  const uint32_t layer_track = timeline != nullptr ? timeline->AddTrack("layers") : 0;
  ArrayHardware hardware(array, model, work.traced_in_detail() ? timeline : nullptr);
  Engine& engine = hardware.engine;
  ArrayResult result;
  for (const Layer& written : network.layers) {
    const Layer layer = AsModelled(written, model);
    const SimTime began = engine.now();
    LayerRun run(hardware, layer);
    for (bool over = false; !over;) {
      over = engine.Run(kForever, kEventsBetweenReports);
      if (progress) progress(result.total.folds + run.folds_done());
    }
    const ArrayUsage& usage = result.layers.emplace_back(run.Result());
    result.total += usage;
    if (timeline == nullptr) continue;
    timeline->DetailedSpan(layer_track, layer.name, began, engine.now(),
                           LayerSpanDetails(layer, usage, array));
  }
  return result;
}

ArrayUsage SimulateLayer(const Layer& layer, const ArrayShape& array, FoldModel model) {
  ArrayHardware hardware(array, model, nullptr);
  const Layer modelled = AsModelled(layer, model);
  LayerRun run(hardware, modelled);
  hardware.engine.Run();
  return run.Result();
}

}  // namespace accelstat
