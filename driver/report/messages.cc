#include "driver/report/messages.h"

#include "driver/report/buffer_codec.h"
#include "proto/base/byte_window.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kMaxSavedRegions = 64, kMaxSavedNotes = 16, kMaxSavedNoteBytes = 1024;

constexpr std::pair<std::string_view, bool SensorSet::*> kSensorNames[] = {
    {"temperature", &SensorSet::temperature},
    {"power", &SensorSet::power},
    {"energy", &SensorSet::energy}};

// A recording may come from anywhere.
std::string SavedText(std::string_view text, size_t max_bytes = kMaxJobBytes) {
  return PrintableWithin(text, max_bytes);
}

Basis BasisOf(accel::v1::Bases::Basis basis) {
  return accel::v1::Bases::Basis_IsValid(basis) ? static_cast<Basis>(basis) : Basis::kUnknown;
}

void SaveCondition(const Condition& condition, accel::v1::SavedReport& out) {
  if (condition.temperature_mc) {
    out.mutable_sensors()->set_temperature_millicelsius(*condition.temperature_mc);
  }
  if (condition.power_uw) out.mutable_sensors()->set_power_microwatts(*condition.power_uw);
  for (const RegionUse& region : condition.memory) FillRegion(region, *out.add_memory());
  for (const std::string& note : condition.notes) out.add_notes(note);
}

void RestoreCondition(const accel::v1::SavedReport& saved, Condition& out) {
  const accel::v1::Bases& bases = saved.bases();
  const accel::v1::Sensors& sensors = saved.sensors();
  out = {.simulated_ns = out.simulated_ns,
         .bases = {BasisOf(bases.time()), BasisOf(bases.energy()), BasisOf(bases.power()),
                   BasisOf(bases.temperature()), BasisOf(bases.memory())}};
  if (sensors.has_temperature_millicelsius()) {
    out.temperature_mc = sensors.temperature_millicelsius();
  }
  if (sensors.has_power_microwatts()) out.power_uw = sensors.power_microwatts();
  for (const accel::v1::MemoryRegion& region : saved.memory()) {
    if (out.memory.size() == kMaxSavedRegions) break;
    out.memory.push_back({SavedText(region.name()), region.used_bytes()});
    if (region.has_total_bytes()) out.memory.back().total_bytes = region.total_bytes();
  }
  for (const std::string& note : saved.notes()) {
    if (out.notes.size() < kMaxSavedNotes) out.notes.push_back(SavedText(note, kMaxSavedNoteBytes));
  }
}

}  // namespace

void FillUsage(const Usage& usage, bool with_energy, accel::v1::JobUsage& out) {
  out.set_uid(usage.account.uid);
  out.set_job(usage.account.job);
  out.set_time_us(usage.amount.time_us);
  if (with_energy) out.set_energy_uj(usage.amount.energy_uj);
}

accel::v1::JobUsage SaveUsage(const Usage& usage) {
  accel::v1::JobUsage saved;
  FillUsage(usage, usage.amount.energy_uj > 0, saved);
  if (!usage.account.job.empty()) saved.set_is_private(usage.account.is_private);
  if (usage.amount.held_us == 0) return saved;
  saved.set_held_us(usage.amount.held_us);
  saved.set_held_share_us(usage.amount.held_share_us);
  saved.set_memory_mib_s(usage.amount.memory_mib_s);
  saved.set_peak_memory_bytes(usage.amount.peak_memory_bytes);
  return saved;
}

Usage RestoreUsage(const accel::v1::JobUsage& saved) {
  const bool is_private = saved.has_is_private() ? saved.is_private() : MayBePrivate(saved.job());
  return {{saved.uid(), SavedText(saved.job()), is_private},
          {saved.time_us(), saved.energy_uj(), saved.held_us(), saved.held_share_us(),
           saved.memory_mib_s(), saved.peak_memory_bytes()}};
}

void FillEngine(const EngineTime& engine, accel::v1::EngineUsage& out) {
  out.set_name(engine.name);
  out.set_time_us(engine.time_us);
  out.set_capacity(engine.capacity);
}

EngineTime EngineOf(const accel::v1::EngineUsage& message) {
  return {SavedText(message.name()), message.time_us(), std::max(message.capacity(), 1u)};
}

void FillBases(const Bases& bases, accel::v1::Bases& out) {
  const auto number = [](Basis basis) { return static_cast<accel::v1::Bases::Basis>(basis); };
  out.set_time(number(bases.time));
  out.set_energy(number(bases.energy));
  out.set_power(number(bases.power));
  out.set_temperature(number(bases.temperature));
  out.set_memory(number(bases.memory));
}

void FillRegion(const RegionUse& region, accel::v1::MemoryRegion& out) {
  out.set_name(region.name);
  out.set_used_bytes(region.used_bytes);
  if (region.total_bytes) out.set_total_bytes(*region.total_bytes);
}

accel::v1::SavedReport SaveReport(const Report& report, SavedFor purpose) {
  accel::v1::SavedReport saved;
  for (const Usage& usage : report.usage) {
    const bool in_buffers = report.firmware && usage.account.job.empty() &&
                            usage.amount == Amount{usage.amount.time_us};
    if (!in_buffers) *saved.add_shares() = SaveUsage(usage);
  }
  for (const EngineTime& engine : report.engines) FillEngine(engine, *saved.add_engines());
  FillBases(report.condition.bases, *saved.mutable_bases());
  if (purpose == SavedFor::kRecording) {
    SaveCondition(report.condition, saved);
    saved.set_tells_held(report.tells_held);
    saved.set_covers_us(static_cast<uint64_t>(report.covers.end_us - report.covers.start_us));
    if (report.gap) saved.set_gap(report.gap->cause);
  } else if (report.firmware) {
    for (const auto& buffer : BuffersOf(*report.firmware)) {
      saved.add_buffers(buffer.data(), buffer.size());
    }
  }
  return saved;
}

void RestoreReport(const accel::v1::SavedReport& saved, Report& report) {
  for (const std::string& buffer : saved.buffers()) {
    DecodeBuffer(AsBytes(buffer), report.EnsureFirmware());
  }
  for (const accel::v1::JobUsage& usage : saved.shares())
    report.usage.push_back(RestoreUsage(usage));
  for (const auto& engine : saved.engines()) report.engines.push_back(EngineOf(engine));
  if (!saved.gap().empty()) report.gap = {SavedText(saved.gap()), false};
  report.tells_held = saved.tells_held();
  RestoreCondition(saved, report.condition);
}

accel::v1::SavedDevice SaveInfo(const DeviceInfo& info) {
  accel::v1::SavedDevice saved;
  saved.set_id(info.id);
  saved.set_source(info.kind);
  saved.set_version(info.version);
  for (size_t row = 0; row < kMetricCount; ++row) {
    if (info.coverage.metrics[row]) saved.add_measures(std::string(kMetrics[row].name));
  }
  if (info.coverage.thread_stacks) saved.add_measures("thread_stacks");
  for (const auto& [name, sensor] : kSensorNames) {
    if (info.sensors.*sensor) saved.add_measures(std::string(name));
  }
  return saved;
}

DeviceInfo RestoreInfo(const accel::v1::SavedDevice& saved, const Chip& chip) {
  DeviceInfo info{.kind = SavedText(saved.source()),
                  .id = SavedText(saved.id()),
                  .chip = &chip,
                  .version = SavedText(saved.version())};
  for (const std::string& measure : saved.measures()) {
    const size_t row = FindMetric(measure);
    if (row != kMetricCount) info.coverage.metrics.set(row);
    info.coverage.thread_stacks |= measure == "thread_stacks";
    for (const auto& [name, sensor] : kSensorNames) info.sensors.*sensor |= measure == name;
  }
  return info;
}

}  // namespace accelstat
