#include <set>

#include "driver/device/snapshot.h"
#include "driver/report/buffer_codec.h"
#include "driver/runtime/memory/device_memory.h"
#include "driver/stated/stated_on_chip.h"
#include "firmware-sim/device/device_sim.h"
#include "proto/base/file.h"
#include "proto/formats/recording.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/progress.h"
#include "tools/accelctl/sim/sim.h"
#include "tools/accelctl/snapshot_text.h"

namespace accelstat {
namespace {

// A run of at most this many events is traced in detail even without --trace-detail, since that
// takes only a few megabytes. A trial run counts the events.
constexpr uint64_t kMaxEventsTracedUnasked = 50'000;

// Runs a finite scenario to its end, with no wall clock. After each simulated `period` that holds
// an event, and at the end, `on_report` gets the buffers that a driver would.
using ReportSink = std::function<void(const std::vector<std::vector<uint8_t>>& buffers)>;
void RunInVirtualTime(DeviceSim& sim, uint32_t metrics_version, SimTime period,
                      const ReportSink& on_report) {
  Engine& engine = sim.engine();
  bool first = true;
  do {
    const SimTime window = engine.NextEvent() / period;
    // Run one event at a time, so that the clock stops at the last one.
    while (engine.NextEvent() != kForever && engine.NextEvent() / period == window) {
      engine.Run(engine.NextEvent());
    }
    on_report(
        PackRecords(metrics_version, sim.TakeReport(metrics_version, std::exchange(first, false))));
  } while (engine.NextEvent() != kForever);
}

// Adds the member if any tenant runs a model file. Each model counts once.
void AddUnmodelledOps(const Scenario& scenario, JsonValue& json) {
  OpCounts ops;
  std::set<const Network*> models;
  for (const Tenant& tenant : scenario.tenants) {
    const std::optional<ModelFacts>& model = tenant.network->model;
    if (!model || !models.insert(tenant.network.get()).second) continue;
    for (const auto& [op, count] : model->unmodelled_ops) ops[op] += count;
  }
  if (!models.empty()) json["unmodelled_ops"] = OpCountsJson(ops);
}

}  // namespace

absl::StatusOr<int> SimulateScenario(const SimArgs& args, bool json, const OpenTimeline& open) {
  ACCEL_ASSIGN(Scenario scenario, LoadScenario(args.files[0], *args.design.chip));
  for (const std::string& warning : scenario.warnings) Warn(warning);
  if (!scenario.faults.empty()) {
    Warn(fmt::format("{}: its [[fault]] entries happen only with a daemon; use acceld --scenario",
                     Printable(args.files[0])));
  }
  if (args.duration) EndScenarioAt(ToNs(*args.duration), scenario);
  const Chip& chip = *args.design.chip;
  ACCEL_ASSIGN(std::unique_ptr<DeviceSim> sim, DeviceSim::Create(chip, scenario));
  if (sim->endless()) {
    return Invalid("{}: never ends; give it a duration, or use --duration",
                   Printable(args.files[0]));
  }
  StatedUses stated;
  stated.set_memory_bytes(DeviceMemory(chip).Capacity(accel::v1::DRAM));
  ACCEL_TRY(stated.AddAll(scenario.for_daemon, 0));
  ACCEL_ASSIGN(Timeline * timeline, open());
  if (timeline != nullptr) {
    const bool detail = args.trace_detail || sim->engine().Run(kForever, kMaxEventsTracedUnasked);
    if (!detail)
      Warn("the trace has a slice for each job; --trace-detail adds layers and transfers");
    ACCEL_ASSIGN(sim, DeviceSim::Create(chip, scenario, timeline, 0,
                                        detail ? TraceLevel::kSteps : TraceLevel::kJobs));
  }

  std::optional<FileWriter> file;
  std::optional<RecordingWriter> recording;
  if (!args.record.empty()) {
    ACCEL_ASSIGN(file, FileWriter::Create(args.record));
    recording.emplace(RecordingInfo{&chip, args.metrics_version}, accel::v1::SavedTotals(),
                      [&file](std::string_view bytes) { file->Write(bytes); });
  }

  // Usage goes through the real buffers and decoder, so the result is what a daemon would show.
  Ledger ledger(chip);
  {
    Progress progress;
    const SimTime period = recording ? kRecordingPeriodNs : model::kSecond;
    RunInVirtualTime(*sim, args.metrics_version, period, [&](const auto& buffers) {
      Report report{.condition = {sim->engine().now()}, .firmware = {{.buffers = buffers}}};
      for (const auto& buffer : buffers) DecodeBuffer(buffer, *report.firmware);
      AddStatedUsage(stated, chip, report);
      if (recording) {
        for (const auto& buffer : report.firmware->buffers)
          recording->AddBuffer(sim->engine().now(), buffer);
        recording->AddReport(sim->engine().now(), accel::v1::SavedReport());
      }
      ledger.Add(report);
      const auto now = static_cast<double>(sim->engine().now());
      std::optional<double> share;
      if (scenario.duration_ns > 0u) share = now / static_cast<double>(*scenario.duration_ns);
      progress.Show(share, FormatDurationNs(now) + " simulated");
    });
  }
  if (recording) {
    recording->End(sim->engine().now());
    ACCEL_TRY(file->Close());
  }
  if (sim->skipped_jobs() > 0) {
    Warn(fmt::format(
        "the device could not keep up: {} jobs were not submitted, because their tenant "
        "already had {} in it, or {} arrivals were waiting",
        sim->skipped_jobs(), model::kMaxTenantJobs, model::kMaxWaitingArrivals));
  }
  accel::v1::Snapshot snapshot = WholeSnapshot(ledger);
  snapshot.mutable_device()->mutable_health()->set_simulated_time_ns(sim->engine().now());
  if (json) {
    JsonValue result = MessageJson(snapshot);
    result["total_cycles"] = snapshot.metrics().at("tpu_active_cycle_count");
    AddUnmodelledOps(scenario, result);
    PrintJson(result);
  } else {
    fmt::print("{} on a simulated {}: {}\n\n{}", Printable(args.files[0]), chip.name,
               FormatDurationNs(static_cast<double>(sim->engine().now())), SnapshotText(snapshot));
  }
  return 0;
}

}  // namespace accelstat
