#include "tools/accelctl/history/report_text.h"

#include <fmt/ranges.h>

#include "daemon/bills/row.h"
#include "proto/base/cli/moment.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRow;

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

class DatedPrinter : public ReportPrinter {
 public:
  using ReportPrinter::ReportPrinter;

 protected:
  std::string Date(int64_t unix_s) const { return FormatMoment(unix_s, query_.zone().rules); }

  RowDates dates_{query_.zone().rules};
};

class TableReport final : public DatedPrinter {
 public:
  using DatedPrinter::DatedPrinter;

  void Begin(const accel::v1::History& history) override {
    range_ = fmt::format("from {} to {} ({})", Date(history.since_unix_s()),
                         Date(history.until_unix_s()), query_.zone().name);
  }

  void Add(const HistoryRow& row) override {
    if (rows_ == 0) fmt::print("device time {}\n", range_);
    if (rows_++ % kRowsInPart == 0) PrintPart();
    if (row.time_us() > 0 && !TimeBasis(row).empty()) bases_.insert(TimeBasis(row));
    auto cells = GroupCells(request_, row);
    if (request_.by() != accel::v1::HistoryRequest::WHOLE)
      cells.insert(cells.begin(),
                   {{"start", dates_.Of(row).start}, {"period", dates_.Of(row).name}});
    const size_t texts = cells.size();
    const std::optional<PriceList>& prices = query_.prices();
    cells.insert(
        cells.end(),
        {{"held h", row.has_held_us() ? Hours(row.held_us()) : ""},
         {"share h", row.has_held_us() ? Hours(row.held_share_us()) : ""},
         {"busy h", row.time_us() > 0 || !TimeBasis(row).empty() ? Hours(row.time_us()) : "-"},
         {"kWh", row.has_energy_uj() ? Kwh(row.energy_uj()) : ""},
         {"kg CO2", row.has_co2_grams() ? fmt::format("{:.3f}", row.co2_grams() / 1000) : ""},
         {prices ? "cost " + prices->currency : "", prices ? prices->Money(row.cost()) : ""}});
    if (!part_) part_ = Table::Of(cells, texts);
    part_->AddValues(std::move(cells));
  }

  void End(const accel::v1::History& history, const HistoryRow& total) override {
    if (rows_ == 0) return fmt::print("no device time {}\n", range_);
    PrintPart();
    const std::optional<PriceList>& prices = query_.prices();
    fmt::print("total: {}{} h busy{}\n",
               total.held_us() > 0 ? Hours(total.held_share_us()) + " h in shares, " : "",
               Hours(total.time_us()),
               prices ? fmt::format(", {} {}", prices->Money(total.cost()), prices->currency) : "");
    if (!bases_.empty()) fmt::print("time is {}\n", fmt::join(bases_, ", or partly "));
    if (!total.has_energy_uj() && !history.has_idle_energy_uj()) return;
    fmt::print("energy: {} kWh, split by busy time as an estimate", Kwh(total.energy_uj()));
    if (history.has_idle_energy_uj())
      fmt::print(", and {} kWh idle", Kwh(history.idle_energy_uj()));
    fmt::print("{}\n", total.energy_partial() ? "; some time had no meter" : "");
  }

 private:
  static constexpr size_t kRowsInPart = 100'000;  // Each part has the headings again.

  void PrintPart() {
    if (!part_) return;
    part_->HideEmpty();
    fmt::print("{}", part_->Text());
    part_.reset();
  }

  std::string range_;
  std::optional<Table> part_;
  size_t rows_ = 0;
  std::set<std::string_view> bases_;
};

class CsvReport final : public DatedPrinter {
 public:
  using DatedPrinter::DatedPrinter;

  void Begin(const accel::v1::History&) override {
    FillRowJson({}, query_, row_);
    fmt::print("start,end,{}\n",
               JoinEach(row_.items(), ",", [](const auto& column) { return column.key(); }));
  }

  void Add(const HistoryRow& row) override {
    FillRowJson(row, query_, row_);
    const auto cell = [](const auto& column) -> std::string {
      const JsonValue& value = column.value();
      if (value.is_null()) return column.key() == "job" ? CsvText("") : "";
      if (value.is_number_unsigned()) return std::to_string(value.get<uint64_t>());
      if (value.is_number_integer()) return std::to_string(value.get<int64_t>());
      if (!value.is_string()) return value.dump();
      const bool ours = column.key().ends_with("_basis") || column.key() == "cost";
      return ours ? value.get<std::string>() : CsvText(value.get<std::string>());
    };
    fmt::print("{},{},{}\n", dates_.Of(row).start, dates_.Of(row).end,
               JoinEach(row_.items(), ",", cell));
  }

 private:
  JsonValue row_;
};

class JsonReport final : public DatedPrinter {
 public:
  using DatedPrinter::DatedPrinter;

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
    FillRowJson(row, query_, row_);
    if (out_) out_->AddItem(row_);
  }

  void End(const accel::v1::History& history, const HistoryRow& total) override {
    if (!out_) return;
    out_->CloseArray().Add(
        {{"zone", query_.zone().name},
         {"idle_energy_uj", JsonIf(history.has_idle_energy_uj(), history.idle_energy_uj())},
         {"coarse_rows", history.coarse_rows()},
         {"recoveries", JsonArray(history.recoveries(), MessageJson)},
         {"gaps", GapsJson(history, query_.zone().rules)},
         {"polled", std::vector(history.polled().begin(), history.polled().end())},
         {"late_hosts", LateHostsJson(history)}});
    if (const std::optional<PriceList>& prices = query_.prices())
      out_->Add({{"total_cost", prices->Money(total.cost())}, {"currency", prices->currency}});
    out_->End();
  }

 private:
  std::optional<LongJson> out_;
  JsonValue row_;
};

}  // namespace

std::unique_ptr<ReportPrinter> TablePrinter(const HistoryQuery& query,
                                            const accel::v1::HistoryRequest& request) {
  return std::make_unique<TableReport>(query, request);
}

std::unique_ptr<ReportPrinter> CsvPrinter(const HistoryQuery& query,
                                          const accel::v1::HistoryRequest& request) {
  return std::make_unique<CsvReport>(query, request);
}

std::unique_ptr<ReportPrinter> JsonPrinter(const HistoryQuery& query,
                                           const accel::v1::HistoryRequest& request) {
  return std::make_unique<JsonReport>(query, request);
}

}  // namespace accelstat
