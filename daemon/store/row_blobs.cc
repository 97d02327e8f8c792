#include "daemon/store/row_blobs.h"

#include <algorithm>

#include "proto/base/byte_window.h"

namespace accelstat {
namespace {

constexpr size_t kUidTimeBytes = 12;
// A blob tells its own version, so it can be read from a file whose header is lost. As one of
// version 1's pairs, this would be 100,000 years.
constexpr std::string_view kRowsMark = "accelstat v2";

// Its job's name follows it.
struct RowHead {
  int32_t uid;
  uint8_t time_basis;
  uint8_t energy_flags;
  uint16_t job_bytes;
  uint64_t time_us;
  uint64_t energy_uj;
};
static_assert(sizeof(RowHead) == 24);
constexpr uint8_t kMetered = 1, kUnmetered = 2;

absl::StatusOr<std::vector<UsageRow>> RowsOfTimes(std::string_view bytes) {
  ACCEL_ASSIGN(const std::vector<UidTime> times, UnpackTimes(bytes));
  std::vector<UsageRow> rows;
  rows.reserve(times.size());
  for (const auto& [uid, time_us] : times) {
    rows.push_back({uid, Provenance::Of({.time = Basis::kSimulated}), {}, {time_us}});
  }
  return rows;
}

}  // namespace

std::string PackTimes(const std::vector<UidTime>& times) {
  std::string bytes;
  for (const UidTime& time : times) {
    bytes.append(RawBytesOf(time.uid));
    bytes.append(RawBytesOf(time.time_us));
  }
  return bytes;
}

absl::StatusOr<std::vector<UidTime>> UnpackTimes(std::string_view bytes) {
  if (bytes.size() % kUidTimeBytes != 0) return absl::DataLossError("the times are cut short");
  std::vector<UidTime> times;
  times.reserve(bytes.size() / kUidTimeBytes);
  for (size_t at = 0; at < bytes.size(); at += kUidTimeBytes) {
    times.push_back({Load<int32_t>(&bytes[at]), Load<uint64_t>(&bytes[at + 4])});
  }
  return times;
}

std::string PackRows(const std::vector<UsageRow>& rows) {
  std::string bytes(kRowsMark);
  for (const auto& [uid, provenance, job, amount] : rows) {
    const int flags = (provenance.metered ? kMetered : 0) | (provenance.unmetered ? kUnmetered : 0);
    bytes.append(RawBytesOf(
        RowHead{uid, static_cast<uint8_t>(provenance.time), static_cast<uint8_t>(flags),
                static_cast<uint16_t>(job.text().size()), amount.time_us, amount.energy_uj}));
    bytes.append(job.text());
  }
  return bytes;
}

absl::StatusOr<std::vector<UsageRow>> UnpackRows(std::string_view bytes, JobNames& names) {
  if (!bytes.starts_with(kRowsMark)) return RowsOfTimes(bytes);
  bytes.remove_prefix(kRowsMark.size());
  std::vector<UsageRow> rows;
  while (bytes.size() >= sizeof(RowHead)) {
    const auto head = Load<RowHead>(bytes.data());
    if (head.job_bytes > bytes.size() - sizeof head) break;
    const Basis basis = std::min(static_cast<Basis>(head.time_basis), Basis::kSimulated);
    rows.push_back(
        {head.uid,
         {basis, (head.energy_flags & kMetered) != 0, (head.energy_flags & kUnmetered) != 0},
         names.Of(bytes.substr(sizeof head, head.job_bytes)),
         {head.time_us, head.energy_uj}});
    bytes.remove_prefix(sizeof head + head.job_bytes);
  }
  if (!bytes.empty()) return absl::DataLossError("the rows are cut short");
  rows.shrink_to_fit();
  return rows;
}

}  // namespace accelstat
