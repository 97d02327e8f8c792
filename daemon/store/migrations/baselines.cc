#include "daemon/store/migrations/migrate.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// A baseline's name, such as counter/7/ns/gfx.
class Name {
 public:
  explicit Name(std::string_view text) : text_(text), parts_(Split(text, '/')) {}

  bool Is(std::string_view kind, size_t parts = 1) const {
    return parts_[0] == kind && parts_.size() >= parts;
  }
  template <typename Number>
  Number NumberAt(size_t index) const {
    return ParseInteger<Number>(parts_[index]).value_or(0);
  }
  std::string Part(size_t index) const { return std::string(parts_[index]); }
  // An engine's name may have slashes of its own.
  std::string From(size_t index) const {
    const auto offset = static_cast<size_t>(parts_[index].data() - text_.data());
    return PrintableWithin(text_.substr(offset), kMaxJobBytes);
  }

 private:
  std::string_view text_;
  std::vector<std::string_view> parts_;
};

void SetAt(accel::state::EdgeTpu::Values& row, uint8_t index, uint64_t value) {
  row.mutable_values()->Resize(std::max(row.values_size(), index + 1), 0);
  row.set_values(index, value);
}

void AddDrm(const Name& name, uint64_t value, accel::state::Drm& drm) {
  const auto client = [&] { return &(*drm.mutable_clients())[name.NumberAt<uint64_t>(1)]; };
  if (name.Is("counter", 4)) {
    auto* counters =
        name.Part(2) == "ns" ? client()->mutable_busy_ns() : client()->mutable_busy_cycles();
    (*counters)[name.From(3)] = value;
  }
  if (name.Is("owner", 2)) client()->set_owner_pid(static_cast<int32_t>(value));
  if (name.Is("start", 2)) client()->set_owner_start(value);
  if (name.Is("gone", 2)) client()->set_gone_at_ns(value);
  if (name.Is("hz", 2)) (*drm.mutable_engine_hz())[name.From(1)] = value;
  if (name.Is("unread", 2)) drm.add_unread_pids(name.NumberAt<int32_t>(1));
  if (name.Is("whole")) drm.mutable_device_busy_us()->set_highest(value);
  if (name.Is("whole_doubted")) drm.mutable_device_busy_us()->set_may_have_restarted(true);
  if (name.Is("whole_unread")) drm.set_device_busy_unread(true);
}

void AddNvml(const Name& name, uint64_t value, accel::state::Nvml& nvml) {
  if (name.Is("unread")) nvml.set_unread(true);
  if (name.Is("charged_to")) nvml.set_charged_to_ns(value);
  if (name.Is("sampled")) nvml.set_last_sample_us(value);
  if (!name.Is("process", 3)) return;
  accel::state::Nvml::Process& process = (*nvml.mutable_processes())[name.NumberAt<int32_t>(1)];
  process.set_start(name.NumberAt<uint64_t>(2));
  if (value != UINT64_MAX) process.set_charged_us(value);
}

void AddEdgeTpu(const Name& name, uint64_t value, accel::state::EdgeTpu& tpu) {
  if (name.Is("time", 3)) {
    SetAt((*tpu.mutable_time_us())[name.NumberAt<int32_t>(1)], name.NumberAt<uint8_t>(2), value);
  }
  if (name.Is("counter", 3)) {
    SetAt((*tpu.mutable_counters())[name.Part(1)], name.NumberAt<uint8_t>(2), value);
  }
  if (name.Is("header")) tpu.set_header_crc(static_cast<uint32_t>(value));
  if (name.Is("hidden")) tpu.set_rows_hidden(true);
  if (name.Is("unread", 2)) (*tpu.mutable_unread())[name.Part(1)] = true;
}

}  // namespace

SourceState StateOfBaselines(const Baselines& baselines, std::string_view source) {
  SourceState state;
  const auto meter = [&state] { return state.mutable_meter()->mutable_energy_uj(); };
  for (const auto& [text, value] : baselines) {
    const Name name(text);
    if (name.Is("boot")) state.set_boot_id(value);
    if (name.Is("meter")) meter()->set_highest(value);
    if (name.Is("meter_doubted")) meter()->set_may_have_restarted(true);
    if (name.Is("meter_at")) state.mutable_meter()->set_moved_at_ns(value);
    // A device that only the journal has does not name its source, and the names do not collide.
    const auto may_be = [source](std::string_view kind) {
      return source == kind || source.empty() || source == "unknown";
    };
    if (may_be("drm")) AddDrm(name, value, *state.mutable_drm());
    if (may_be("nvml") && text.find("unread/") != 0) AddNvml(name, value, *state.mutable_nvml());
    if (may_be("edgetpu")) AddEdgeTpu(name, value, *state.mutable_edge_tpu());
  }
  return state;
}

}  // namespace accelstat
