#pragma once

#include "daemon/bills/many_hosts.h"
#include "daemon/fleet/postgres.h"

namespace accelstat {

// A fleet's server. It adds up the rows that the bill need not tell apart: whole UTC days from the
// daily sums, and the rest from the quarters of an hour and their minutes.
class FleetBooks final : public ManyHosts {
 public:
  // `server` is from ReadFleet, and must outlive it.
  FleetBooks(Postgres& server, ManyHostsRequest request)
      : ManyHosts(std::move(request)), server_(server) {}

  absl::StatusOr<Period> Open() override;
  absl::StatusOr<int64_t> Boundary(int64_t unix_s) override;
  absl::StatusOr<int64_t> NextStart(int64_t unix_s) override;
  absl::StatusOr<int64_t> Read(Period slice, Period period, std::vector<BillLine>& lines) override;
  absl::Status Describe(Period range, bool from_start, accel::v1::History& out) override;

 private:
  enum class Grain : uint8_t { kMinutes, kQuarters, kDays, kEachDay };

  void AddDevice(const PgRow& row);
  absl::Status ReadHosts();
  absl::Status ChooseJob(const std::string& text);
  void ClassifyDevices(const std::optional<std::set<int64_t>>& only);
  bool JobsMatter() const;
  // A line that is of one stored period has that, and any other has none.
  absl::Status Fetch(Grain grain, Period range, std::vector<BillLine>& lines);
  void AddLines(const PgRow& row, std::optional<int64_t> quarter,
                std::vector<BillLine>& lines) const;

  Postgres& server_;
  std::set<std::string> holding_;
  size_t all_devices_ = 0;
  // In SQL. The server sums the devices of a class together.
  std::string device_class_, filter_;
  Period used_{0, INT64_MAX};    // By the job that was asked for.
  int64_t only_days_until_ = 0;  // The months before this have been dropped.
  std::optional<int64_t> cached_quarter_;
  std::vector<BillLine> cached_;
};

}  // namespace accelstat
