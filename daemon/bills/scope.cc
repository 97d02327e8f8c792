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

absl::StatusOr<BillScope> BillScope::Of(DeviceRecords records, std::optional<uint32_t> index,
                                        std::string_view id, bool wants_real, int64_t now) {
  const bool by_id = !id.empty() && id != "simulated";
  const bool real =
      id.empty() ? wants_real || (!records.empty() && IsRealSlot(records.rbegin()->first)) : by_id;
  const bool simulated_left_out =
      real && !index && !by_id && std::ranges::any_of(records, [](const auto& entry) {
        return !IsRealSlot(entry.first) && entry.second.about().served();
      });
  std::erase_if(records, [&](const auto& entry) {
    const accel::v1::SavedDevice& about = entry.second.about();
    if (by_id) return Lower(about.id()) != Lower(id);
    return index ? !about.served() || about.index() != *index : IsRealSlot(entry.first) != real;
  });
  if (index && records.empty()) return Invalid("there is no device {}", *index);
  if (!id.empty() && records.empty()) return Invalid("there is no device {}", Quote(id));
  return BillScope{std::move(records), now, simulated_left_out};
}

absl::Status BillScope::ListGaps(History::Parts parts, Period range, bool from_start,
                                 accel::v1::History& out) const {
  std::map<uint32_t, std::vector<GapRow>> gaps;
  for (Sql* part : parts) {
    ACCEL_TRY(CheckGaps(*part));
    ACCEL_TRY(part->Run("SELECT * FROM gaps WHERE end_unix_s > ? AND start_unix_s < ?",
                        {range.start, range.end}, [&gaps](const SqlRow& row) {
                          const auto slot = static_cast<uint32_t>(row.Number(0));
                          gaps[slot].push_back({slot, row.Number(1), row.Number(2),
                                                PrintableWithin(row.Bytes(3), kMaxJobBytes)});
                          return absl::OkStatus();
                        }));
  }
  const auto since_of = [this](const accel::state::Device& record) {
    return record.has_since_unix_us() ? record.since_unix_us() / kUsPerSecond : now;
  };
  const bool any_has_begun = std::ranges::any_of(
      devices, [&](const auto& entry) { return since_of(entry.second) < range.end; });

  out.clear_gaps();
  out.clear_polled();
  for (const auto& [slot, record] : devices) {
    // A device that came later is no gap in the bills of the months before it.
    if (from_start && (since_of(record) < range.end || !any_has_begun)) {
      gaps[slot].push_back({slot, range.start, since_of(record), gap::kBeforeHistory});
    }
    // Simulated firmware that ended with its daemon has done nothing since.
    const auto served = answering.find(slot);
    const bool unread =
        served != answering.end() ? !served->second : IsRealSlot(slot) || record.boot_id() != 0;
    if (unread && record.has_until_unix_us()) {
      gaps[slot].push_back({slot, record.until_unix_us() / kUsPerSecond, now,
                            served != answering.end() ? gap::kStalled : gap::kDown});
    }
    AppendGaps(std::move(gaps[slot]), DeviceName(slot, record), range, out);
    if (record.has_polled_since_unix_us() &&
        record.polled_since_unix_us() / kUsPerSecond < range.end &&
        record.polled_until_unix_us() / kUsPerSecond >= range.start) {
      out.add_polled(DeviceName(slot, record));
    }
  }
  return absl::OkStatus();
}

}  // namespace accelstat
