#include "daemon/store/device_tables.h"

#include "daemon/store/slots.h"
#include "daemon/store/usage_table.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// The columns after the checksum repeat parts of the record, for people's own queries.
absl::Status WriteRecord(Sql& sql, uint32_t slot, const accel::state::Device& record) {
  const std::string bytes = record.SerializeAsString();
  const absl::StatusOr<const Chip*> chip = ChipFromStored(record.chip());
  const auto seconds = [&record](int64_t unix_us) {
    return record.has_since_unix_us() ? SqlValue(unix_us / kUsPerSecond) : SqlValue();
  };
  return sql.Run(
      "INSERT INTO devices VALUES(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) "
      "ON CONFLICT DO UPDATE SET record = ?2, crc = ?3, name = ?4, model = ?5, "
      "since_unix_s = ?7, until_unix_s = ?8",
      {slot, Blob{bytes}, RowCrc(slot, bytes), DeviceName(slot, record),
       chip.ok() ? SqlValue((*chip)->name) : SqlValue(), !IsRealSlot(slot),
       seconds(record.since_unix_us()), seconds(record.until_unix_us())});
}

// Calls `on_message(slot, message, bytes)` for each row of the table, in order.
template <typename Message, typename OnMessage>
absl::Status ReadMessages(Sql& sql, std::string_view table, const OnMessage& on_message) {
  const auto on_row = [&](const SqlRow& row) {
    const std::string_view bytes = row.Bytes(1);
    google::protobuf::Arena arena;  // Totals have thousands of small parts.
    Message& message = *Message::default_instance().New(&arena);
    if (!IsIntactMessage(row) ||
        !message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return absl::DataLossError("a row has a wrong checksum");
    }
    return on_message(static_cast<uint32_t>(row.Number(0)), message, bytes.size());
  };
  return At(fmt::format("table {}", table),
            sql.Run(fmt::format("SELECT * FROM {} ORDER BY rowid", table), {}, on_row));
}

absl::StatusOr<std::vector<Usage>> HistoryOf(Sql& sql, uint32_t slot) {
  std::map<std::pair<int64_t, int64_t>, Amount> sums;  // By uid and job.
  ACCEL_TRY(ReadUsage(sql, 0, INT64_MAX, [&](const UsageRow& row) {
    if (row.key.slot == slot) sums[{row.key.uid, row.key.job}] += row.sum.amount;
  }));
  std::vector<Usage> history;
  for (const auto& [key, amount] : sums) {
    ACCEL_ASSIGN(Account account, AccountOf(sql, key.first, key.second));
    history.push_back({std::move(account), amount});
  }
  return history;
}

}  // namespace

int64_t CoveredUntilUs(const DeviceRecords& records) {
  int64_t until_us = 0;
  for (const auto& [slot, record] : records) until_us = std::max(until_us, record.until_unix_us());
  return until_us;
}

bool IsIntactMessage(const SqlRow& row) {
  return row.Number(2) == RowCrc(row.Number(0), row.Bytes(1));
}

absl::Status WriteBatch(Sql& sql, const Batch& batch) {
  if (batch.host) ACCEL_TRY(WriteHost(sql, *batch.host));
  for (const DeviceStart& start : batch.starts) ACCEL_TRY(WriteStart(sql, start));
  for (const auto& [key, sum] : batch.bookings.usage) ACCEL_TRY(AddUsage(sql, key, sum));
  for (const GapRow& gap : batch.bookings.gaps) ACCEL_TRY(AddGap(sql, gap));
  for (const LabelChange& change : batch.labels) ACCEL_TRY(WriteLabels(sql, change));
  for (const auto& [slot, record] : batch.records) ACCEL_TRY(WriteRecord(sql, slot, record));
  for (const auto& [slot, totals] : batch.checkpoints) {
    const std::string bytes = totals.Save().SerializeAsString();
    ACCEL_TRY(sql.Run("DELETE FROM journal WHERE device = ?", {slot}));
    ACCEL_TRY(
        sql.Run("REPLACE INTO totals VALUES(?, ?, ?)", {slot, Blob{bytes}, RowCrc(slot, bytes)}));
  }
  for (const auto& [slot, bytes] : batch.journal) {
    ACCEL_TRY(
        sql.Run("INSERT INTO journal VALUES(?, ?, ?)", {slot, Blob{bytes}, RowCrc(slot, bytes)}));
  }
  return absl::OkStatus();
}

absl::StatusOr<DeviceRecords> ReadRecords(Sql& sql) {
  DeviceRecords records;
  ACCEL_TRY(ReadMessages<accel::state::Device>(
      sql, "devices", [&records](uint32_t slot, accel::state::Device& record, size_t) {
        records[slot] = std::move(record);
        return absl::OkStatus();
      }));
  return records;
}

absl::StatusOr<StoredDevices> ReadDevices(Sql& sql, const SeriesLimits& limits) {
  ACCEL_ASSIGN(DeviceRecords records, ReadRecords(sql));
  StoredDevices devices;
  std::map<uint32_t, const Chip*> chips;
  for (auto& [slot, record] : records) {
    // A record that was made anew after damage does not know its chip.
    if (!record.chip().empty()) {
      ACCEL_ASSIGN(chips[slot], ChipFromStored(record.chip()));
    }
    devices[slot].record = std::move(record);
  }
  ACCEL_TRY(ReadMessages<accel::state::Totals>(
      sql, "totals", [&](uint32_t slot, const auto& saved, size_t bytes) -> absl::Status {
        if (!chips.contains(slot)) return absl::OkStatus();
        devices[slot].totals_bytes = bytes;
        ACCEL_ASSIGN(devices[slot].totals, Totals::Restore(saved, *chips[slot], limits));
        return absl::OkStatus();
      }));
  ACCEL_TRY(ReadMessages<accel::state::Change>(
      sql, "journal", [&](uint32_t slot, const auto& change, size_t bytes) {
        if (!chips.contains(slot)) return absl::OkStatus();
        StoredDevice& device = devices[slot];
        if (device.totals) device.totals->Redo(change, *chips[slot]);
        device.journal_bytes += bytes;
        return absl::OkStatus();
      }));
  for (auto& [slot, device] : devices) {
    if (device.totals) continue;
    ACCEL_ASSIGN(device.history, HistoryOf(sql, slot));
  }
  return devices;
}

}  // namespace accelstat
