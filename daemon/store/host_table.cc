#include "daemon/store/host_table.h"

#include <unistd.h>

#include <random>

#include "daemon/store/device_tables.h"
#include "daemon/store/usage_table.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

absl::Status AddEra(Sql& sql, const HostNames& host, int64_t since_unix_s, int64_t shared_unix_s) {
  std::random_device random;
  const std::string uuid =
      fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  return sql.Run(
      "INSERT INTO hosts VALUES(NULL, ?, ?, ?, ?, ?, ?)",
      {host.name, uuid, host.cluster, since_unix_s, shared_unix_s, RowCrc(since_unix_s, uuid)});
}

}  // namespace

std::string HostName() {
  char name[256] = "";
  gethostname(name, sizeof name - 1);
  return Printable(name);
}

absl::StatusOr<std::vector<Era>> ReadEras(Sql& sql) {
  std::vector<Era> eras;
  ACCEL_TRY(sql.Run("SELECT * FROM hosts ORDER BY id", {}, [&eras](const SqlRow& row) {
    const bool intact = row.Number(6) == RowCrc(row.Number(4), row.Bytes(2));
    const int64_t since = eras.empty() ? 0 : std::max(row.Number(4), eras.back().since_unix_s);
    if (!eras.empty()) eras.back().until_unix_s = since;
    eras.push_back({PrintableWithin(row.Bytes(1), kMaxLabelBytes),
                    PrintableWithin(row.Bytes(3), kMaxLabelBytes),
                    std::string(intact ? row.Bytes(2) : ""), since, INT64_MAX, row.Number(5)});
    return absl::OkStatus();
  }));
  if (eras.empty()) eras.push_back({HostName()});
  return eras;
}

const Era& EraAt(const std::vector<Era>& eras, int64_t unix_s) {
  return *std::ranges::upper_bound(eras, std::min(unix_s, INT64_MAX - 1), {}, &Era::until_unix_s);
}

absl::Status BeginEra(Sql& sql, const HostNames& host, int64_t shared_unix_s) {
  ACCEL_ASSIGN(const std::vector<Era> eras, ReadEras(sql));
  ACCEL_ASSIGN(const DeviceRecords records, ReadRecords(sql));
  const int64_t reached_s = (CoveredUntilUs(records) + kUsPerSecond - 1) / kUsPerSecond;
  const int64_t since = std::max(QuarterUp(reached_s), eras.back().since_unix_s);
  return AddEra(sql, host, since, std::min(shared_unix_s, reached_s));
}

absl::Status WriteStart(Sql& sql, const DeviceStart& start) {
  ACCEL_TRY(sql.Run("INSERT INTO starts VALUES(?, ?, ?)",
                    {start.time.start_us, start.time.end_us, start.boot_id}));
  return sql.Run("DELETE FROM starts WHERE rowid <= last_insert_rowid() - 4096");
}

absl::StatusOr<DeviceStart> LastStart(Sql& sql) {
  DeviceStart last;
  ACCEL_TRY(sql.Run("SELECT * FROM starts ORDER BY rowid DESC LIMIT 1", {}, [&](const SqlRow& row) {
    last = {{row.Number(0), row.Number(1)}, row.Unsigned(2)};
    return absl::OkStatus();
  }));
  return last;
}

absl::StatusOr<std::optional<Interval>> RepeatedTime(Sql& sql, int64_t reached_unix_us,
                                                     std::optional<uint64_t> boot_id) {
  constexpr int64_t kLateReadingSeconds = 60;  // A first reading may skip some clients.
  std::optional<Interval> repeated;
  ACCEL_TRY(sql.Run(
      "SELECT min(from_unix_us), max(to_unix_us) FROM starts WHERE from_unix_us < ?1 AND "
      "to_unix_us > ?1 AND boot = coalesce(?2, boot)",
      {reached_unix_us, boot_id ? SqlValue(*boot_id) : SqlValue()}, [&](const SqlRow& row) {
        if (!row.IsNull(0)) {
          repeated = {PeriodStart(row.Number(0) / kUsPerSecond, kQuarterSeconds) * kUsPerSecond,
                      QuarterUp(row.Number(1) / kUsPerSecond + kLateReadingSeconds) * kUsPerSecond};
        }
        return absl::OkStatus();
      }));
  return repeated;
}

absl::Status WriteHost(Sql& sql, const HostNames& host) {
  ACCEL_ASSIGN(const auto last, sql.Number("SELECT max(id) FROM hosts"));
  if (!last) return AddEra(sql, host, 0, 0);
  ACCEL_ASSIGN(const std::vector<Era> eras, ReadEras(sql));
  if (eras.back().uuid.empty() || eras.back().name != host.name) return BeginEra(sql, host);
  if (eras.back().cluster == host.cluster) return absl::OkStatus();
  ACCEL_TRY(MarkUnsentFrom(sql, eras.back().since_unix_s));
  return sql.Run("UPDATE hosts SET cluster = ? WHERE id = ?", {host.cluster, *last});
}

}  // namespace accelstat
