// The forms of `accelctl report`, and the words for a row's figures.
#pragma once

#include <memory>
#include <set>

#include "proto/formats/json.h"
#include "tools/accelctl/history/query.h"
#include "tools/accelctl/table.h"

namespace accelstat {

// Prints a history as its pages come, so that its memory is bounded.
class ReportPrinter {
 public:
  // Both must outlive it.
  ReportPrinter(const HistoryQuery& query, const accel::v1::HistoryRequest& request)
      : query_(query), request_(request) {}
  virtual ~ReportPrinter() = default;

  virtual void Begin(const accel::v1::History& first_page) = 0;
  virtual void Add(const accel::v1::HistoryRow& row) = 0;
  virtual void End(const accel::v1::History& /*last_page*/,
                   const accel::v1::HistoryRow& /*total*/) {}

 protected:
  const HistoryQuery& query_;
  const accel::v1::HistoryRequest& request_;
};

std::unique_ptr<ReportPrinter> TablePrinter(const HistoryQuery&, const accel::v1::HistoryRequest&);
std::unique_ptr<ReportPrinter> CsvPrinter(const HistoryQuery&, const accel::v1::HistoryRequest&);
std::unique_ptr<ReportPrinter> JsonPrinter(const HistoryQuery&, const accel::v1::HistoryRequest&);
std::unique_ptr<ReportPrinter> FocusPrinter(const HistoryQuery&, const accel::v1::HistoryRequest&);

// Each has three decimals, or as many as it takes to show that there is something.
std::string Hours(uint64_t time_us);
std::string Kwh(uint64_t energy_uj);
// As the history has it, or else as the host does now. Empty if it has no name.
std::string UserOf(const accel::v1::HistoryRow& row);
// For a bill of other hosts, whose uids mean other users.
void ForgetLocalUserNames();
std::string UserOrUid(const accel::v1::HistoryRow& row);
// As people call it: slurm:6_1, or the start of a container's id. --job takes it.
std::string ShortJobOf(const accel::v1::HistoryRow& row);
std::string_view TimeBasis(const accel::v1::HistoryRow& row);

// A heading and a cell for people, for each thing that the rows of this request are grouped by.
std::vector<std::pair<std::string, std::string>> GroupCells(
    const accel::v1::HistoryRequest& request, const accel::v1::HistoryRow& row);
void FillRowJson(const accel::v1::HistoryRow& row, const HistoryQuery& query, JsonValue& json);
JsonValue GapsJson(const accel::v1::History& history, absl::TimeZone zone);
JsonValue LateHostsJson(const accel::v1::History& history);

std::string GapText(const accel::v1::Gap& gap, absl::TimeZone zone);
std::string RecoveryText(const accel::v1::Recovery& recovery, absl::TimeZone zone);

}  // namespace accelstat
