#include "tools/accelctl/history/report_text.h"

#include <fmt/ranges.h>

#include <set>

#include "driver/report/report.h"
#include "proto/base/cli/moment.h"
#include "proto/base/text.h"
#include "proto/base/uid.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRow;

std::string ExactMillionths(uint64_t count) {
  return fmt::format("{}.{:06}", count / 1'000'000, count % 1'000'000);
}

// The first and the last period of a range may be cut short.
std::string PeriodName(const HistoryRow& row, absl::TimeZone zone) {
  const absl::Time start = absl::FromUnixSeconds(row.start_unix_s());
  const absl::Time end = start + absl::Seconds(row.seconds());
  const auto is_one = [&](auto civil) {
    return absl::FromCivil(civil, zone) == start && absl::FromCivil(civil + 1, zone) == end;
  };
  if (row.seconds() == 60) return "minute";
  if (row.seconds() == 3600) return "hour";
  if (is_one(absl::ToCivilDay(start, zone))) return "day";
  if (is_one(absl::ToCivilMonth(start, zone))) return "month";
  return absl::FormatDuration(end - start);
}

// Empty if the row has no energy.
std::string_view EnergyBasis(const HistoryRow& row) {
  if (!row.has_energy_uj()) return "";
  return row.energy_partial() ? "partial" : "estimated";
}

std::string_view TimeBasis(const HistoryRow& row) {
  const auto basis = std::min(static_cast<Basis>(row.time_basis()), Basis::kSimulated);
  return basis == Basis::kUnknown ? "" : BasisName(basis);
}

// Rows come in order of time, so most have the same dates as the row before.
class RowDates {
 public:
  explicit RowDates(absl::TimeZone zone) : zone_(zone) {}

  const RowDates& Of(const HistoryRow& row) {
    const std::pair period(row.start_unix_s(), row.seconds());
    if (std::exchange(period_, period) == period) return *this;
    start = FormatMoment(row.start_unix_s(), zone_);
    end = FormatMoment(row.start_unix_s() + row.seconds(), zone_);
    name = PeriodName(row, zone_);
    return *this;
  }

  std::string start, end, name;

 private:
  absl::TimeZone zone_;
  std::pair<int64_t, int64_t> period_{-1, -1};
};

class PrinterBase : public ReportPrinter {
 public:
  explicit PrinterBase(const ReportStyle& style) : style_(style), dates_(style.zone.rules) {}

 protected:
  std::string Date(int64_t unix_s) const { return FormatMoment(unix_s, style_.zone.rules); }

  ReportStyle style_;
  RowDates dates_;
  UserNames names_;
};

class TablePrinter final : public PrinterBase {
 public:
  using PrinterBase::PrinterBase;

  void Begin(const accel::v1::History& history) override {
    range_ = fmt::format("from {} to {} ({})", Date(history.since_unix_s()),
                         Date(history.until_unix_s()), style_.zone.name);
  }

  void Add(const HistoryRow& row) override {
    if (rows_ == 0) fmt::print("device time {}\n", range_);
    if (rows_++ % kRowsInPart == 0 && !part_.empty()) PrintPart();
    total_ += {row.time_us(), row.job() != kIdleJob ? row.energy_uj() : 0};
    has_job_ |= !row.job().empty();
    has_energy_ |= row.has_energy_uj();
    lacks_energy_ |= !row.has_energy_uj() || row.energy_partial();
    if (row.time_us() > 0 && !TimeBasis(row).empty()) bases_.insert(TimeBasis(row));
    part_.Add({dates_.Of(row).start, dates_.Of(row).name, std::to_string(ShownUid(row.uid())),
               names_.Of(row.uid()), row.job().empty() && style_.per_job ? "-" : row.job(),
               ExactMillionths(row.time_us()),
               row.has_energy_uj() ? ExactMillionths(row.energy_uj()) : "-"});
  }

  void End(const accel::v1::History& history) override {
    if (rows_ == 0) return fmt::print("no device time {}\n", range_);
    PrintPart();
    fmt::print("total: {} s\n", ExactMillionths(total_.time_us));
    if (!bases_.empty()) fmt::print("time is {}\n", fmt::join(bases_, ", or partly "));
    if (!has_energy_) return;
    fmt::print("energy: {} J, split by busy time as an estimate",
               ExactMillionths(total_.energy_uj));
    if (history.has_idle_energy_uj()) {
      fmt::print(", and {} J idle", ExactMillionths(history.idle_energy_uj()));
    }
    fmt::print("{}\n", lacks_energy_ ? "; some time had no meter" : "");
  }

 private:
  static constexpr size_t kRowsInPart = 100'000;  // Each part has the headings again.

  static Table NewPart() {
    return {"llrllrr", {"start", "period", "uid", "user", "job", "seconds", "joules"}};
  }

  void PrintPart() {
    if (style_.by == accel::v1::HistoryRequest::WHOLE) part_.Hide({"start", "period"});
    if (!style_.per_job && !has_job_) part_.Hide({"job"});
    if (!has_energy_) part_.Hide({"joules"});
    fmt::print("{}", std::exchange(part_, NewPart()).Text());
  }

  std::string range_;
  Table part_ = NewPart();
  size_t rows_ = 0;
  Amount total_;
  bool has_job_ = false, has_energy_ = false, lacks_energy_ = false;
  std::set<std::string_view> bases_;
};

class CsvPrinter final : public PrinterBase {
 public:
  using PrinterBase::PrinterBase;

  void Begin(const accel::v1::History&) override {
    fmt::print("start,end,uid,user,time_us,job,energy_uj,time_basis,energy_basis\n");
  }

  void Add(const HistoryRow& row) override {
    fmt::print("{},{},{},{},{},{},{},{},{}\n", dates_.Of(row).start, dates_.Of(row).end,
               ShownUid(row.uid()), CsvText(names_.Of(row.uid())), row.time_us(),
               CsvText(row.job()), row.has_energy_uj() ? std::to_string(row.energy_uj()) : "",
               TimeBasis(row), EnergyBasis(row));
  }

  void End(const accel::v1::History&) override {}
};

class JsonPrinter final : public PrinterBase {
 public:
  using PrinterBase::PrinterBase;

  void Begin(const accel::v1::History& history) override {
    out_.emplace()
        .Add({{"since", Date(history.since_unix_s())},
              {"until", Date(history.until_unix_s())},
              {"since_unix_s", history.since_unix_s()},
              {"until_unix_s", history.until_unix_s()}})
        .OpenArray("rows");
  }

  // One object serves for every row, since making one costs more than printing it.
  void Add(const HistoryRow& row) override {
    row_["start"] = dates_.Of(row).start;
    row_["start_unix_s"] = row.start_unix_s();
    row_["seconds"] = row.seconds();
    row_["uid"] = ShownUid(row.uid());
    row_["user"] = names_.Of(row.uid());
    row_["time_us"] = row.time_us();
    row_["job"] = TextOrNull(row.job());
    row_["energy_uj"] = JsonIf(row.has_energy_uj(), row.energy_uj());
    row_["time_basis"] = TextOrNull(TimeBasis(row));
    row_["energy_basis"] = TextOrNull(EnergyBasis(row));
    if (out_) out_->AddItem(row_);
  }

  void End(const accel::v1::History& history) override {
    const auto gap_json = [this](const accel::v1::Gap& gap) -> JsonValue {
      return {{"device", gap.device()},         {"start", Date(gap.start_unix_s())},
              {"end", Date(gap.end_unix_s())},  {"start_unix_s", gap.start_unix_s()},
              {"end_unix_s", gap.end_unix_s()}, {"cause", gap.cause()}};
    };
    if (!out_) return;
    out_->CloseArray()
        .Add({{"zone", style_.zone.name},
              {"idle_energy_uj", JsonIf(history.has_idle_energy_uj(), history.idle_energy_uj())},
              {"coarse_rows", history.coarse_rows()},
              {"recoveries", JsonArray(history.recoveries(), MessageJson)},
              {"gaps", JsonArray(history.gaps(), gap_json)},
              {"polled", std::vector(history.polled().begin(), history.polled().end())}})
        .End();
  }

 private:
  std::optional<LongJson> out_;
  JsonValue row_;
};

}  // namespace

std::unique_ptr<ReportPrinter> ReportPrinter::Of(const ReportStyle& style) {
  if (style.form == ReportStyle::kCsv) return std::make_unique<CsvPrinter>(style);
  if (style.form == ReportStyle::kJson) return std::make_unique<JsonPrinter>(style);
  return std::make_unique<TablePrinter>(style);
}

std::string GapText(const accel::v1::Gap& gap, absl::TimeZone zone) {
  return fmt::format("gap: usage of {} may be missing from {} to {} ({})", Printable(gap.device()),
                     FormatMoment(gap.start_unix_s(), zone), FormatMoment(gap.end_unix_s(), zone),
                     Printable(gap.cause()));
}

std::string RecoveryText(const accel::v1::Recovery& recovery, absl::TimeZone zone) {
  return fmt::format(
      "the state was found damaged at {}, so usage before then may be missing; the damaged files "
      "are in its folder {}",
      FormatMoment(recovery.unix_s(), zone), Printable(recovery.folder()));
}

}  // namespace accelstat
