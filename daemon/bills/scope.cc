#include "daemon/bills/scope.h"

#include "daemon/store/slots.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// Past this many gaps of one device, the last one takes in the rest.
constexpr size_t kMostGaps = 1000;

void AppendGaps(std::vector<GapRow> gaps, const std::string& device, Period range,
                accel::v1::History& out) {
  std::ranges::sort(gaps, {}, &GapRow::start_unix_s);
  accel::v1::Gap* last = nullptr;
  for (size_t count = 0; const GapRow& gap : gaps) {
    const int64_t start = std::max(gap.start_unix_s, range.start);
    const int64_t end = std::min(gap.end_unix_s, range.end);
    if (start >= end) continue;
    const bool joins = last != nullptr && last->cause() == gap.cause && start <= last->end_unix_s();
    if (last == nullptr || (!joins && count < kMostGaps)) {
      ++count;
      last = out.add_gaps();
      last->set_device(device);
      last->set_start_unix_s(start);
      last->set_cause(gap.cause);
    }
    last->set_end_unix_s(std::max(last->end_unix_s(), end));
  }
}

}  // namespace

BillScope BillScope::Of(const DeviceRecords& records, int64_t now,
                        const std::map<uint32_t, bool>& answering) {
  BillScope scope{.now = now};
  for (const auto& [slot, record] : records) {
    DeviceFacts& device = scope.devices[slot];
    device.about.set_name(DeviceName(slot, record));
    if (const auto chip = ChipFromStored(record.chip()); chip.ok())
      device.about.set_model((*chip)->name);
    if (record.has_memory_bytes()) device.about.set_memory_bytes(record.memory_bytes());
    if (record.about().served()) device.index = record.about().index();
    device.since_unix_s = record.has_since_unix_us() ? record.since_unix_us() / kUsPerSecond : now;
    if (record.has_polled_since_unix_us()) {
      device.polled = {record.polled_since_unix_us() / kUsPerSecond,
                       record.polled_until_unix_us() / kUsPerSecond};
    }
    // Simulated firmware that ended with its daemon has done nothing since.
    const auto served = answering.find(slot);
    const bool unread =
        served != answering.end() ? !served->second : IsRealSlot(slot) || record.boot_id() != 0;
    if (unread && record.has_until_unix_us()) {
      device.unread = {slot, record.until_unix_us() / kUsPerSecond, now,
                       served != answering.end() ? gap::kStalled : gap::kDown};
    }
  }
  return scope;
}

bool BillScope::has_real() const { return !devices.empty() && IsRealSlot(devices.rbegin()->first); }

absl::Status BillScope::Choose(std::optional<uint32_t> index, std::string_view id,
                               bool wants_real) {
  const bool by_id = !id.empty() && id != "simulated";
  const bool real = id.empty() ? wants_real || has_real() : by_id;
  simulated_left_out =
      real && !index && !by_id && std::ranges::any_of(devices, [](const auto& entry) {
        return !IsRealSlot(entry.first) && entry.second.index;
      });
  std::erase_if(devices, [&](const auto& entry) {
    if (by_id) return Lower(entry.second.about.name()) != Lower(id);
    return index ? entry.second.index != index : IsRealSlot(entry.first) != real;
  });
  if (index && devices.empty()) return Invalid("there is no device {}", *index);
  if (!id.empty() && devices.empty()) return Invalid("there is no device {}", Quote(id));
  return absl::OkStatus();
}

void BillScope::Describe(const std::vector<GapRow>& stored, Period range, bool from_start,
                         accel::v1::History& out) const {
  std::map<uint32_t, std::vector<GapRow>> gaps;
  for (const GapRow& gap : stored) gaps[gap.slot].push_back(gap);
  const bool any_has_begun =
      begun_unix_s < range.end || std::ranges::any_of(devices, [&](const auto& entry) {
        return entry.second.since_unix_s < range.end;
      });
  if (simulated_left_out) out.set_simulated_left_out(true);
  for (const auto& [slot, device] : devices) {
    *out.add_devices() = device.about;
    // A device that came later is no gap in the bills of the months before it.
    if (from_start && (device.since_unix_s < range.end || !any_has_begun)) {
      gaps[slot].push_back({slot, range.start, device.since_unix_s, gap::kBeforeHistory});
    }
    if (device.unread) gaps[slot].push_back(*device.unread);
    AppendGaps(std::move(gaps[slot]), device.about.name(), range, out);
    if (device.polled && device.polled->start < range.end && device.polled->end >= range.start) {
      out.add_polled(device.about.name());
    }
  }
}

}  // namespace accelstat
