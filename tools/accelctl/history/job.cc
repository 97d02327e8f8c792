// One job on one screen.
#include <cmath>

#include "daemon/bills/row.h"
#include "proto/base/cli/moment.h"
#include "tools/accelctl/history/report_text.h"
#include "tools/accelctl/memory/memory_text.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;
using accel::v1::HistoryRow;

constexpr int64_t kTimelineMarks = 60;
// Shorter jobs spend most of their time on starting, and get no advice.
constexpr uint64_t kAdviceFromUs = 60'000'000;

struct JobSummary {
  std::string asked;
  HistoryRow total;
  std::set<std::string> tasks;
  std::map<std::string, HistoryRow> devices;  // By name, as are the next.
  std::map<std::string, uint64_t> device_bytes;
  accel::v1::History series;  // Of the job's own time, period by period.
  uint64_t unattributed_us = 0;
};

double Ratio(uint64_t part, uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<uint64_t>(whole, 1));
}

std::string Span(uint64_t time_us) {
  const absl::Duration span = absl::Microseconds(time_us);
  return absl::FormatDuration(
      absl::Trunc(span, span < absl::Minutes(1) ? absl::Milliseconds(1) : absl::Seconds(1)));
}

absl::StatusOr<JobSummary> Summarise(HistoryQuery& query, const std::string& name) {
  HistoryRequest request = query.request();
  request.set_job(name);
  request.add_per(HistoryRequest::JOB);
  request.add_per(HistoryRequest::DEVICE);
  ACCEL_ASSIGN(const accel::v1::History history, query.AskWhole(request));
  if (history.rows().empty())
    return Error(absl::StatusCode::kNotFound, "{} held no device in that range", Quote(name));
  JobSummary job{name, history.rows(0)};
  for (const HistoryRow& row : history.rows()) {
    if (!job.tasks.empty()) AddRow(row, job.total);
    job.tasks.insert(row.job());
    if (const auto [place, added] = job.devices.emplace(row.device(), row); !added)
      AddRow(row, place->second);
  }
  for (const accel::v1::BilledDevice& device : history.devices())
    job.device_bytes[device.name()] = device.memory_bytes();

  const int64_t first = job.total.first_unix_s(), last = job.total.last_unix_s();
  request.clear_prices();
  request.clear_per();
  request.add_per(HistoryRequest::DEVICE);
  request.set_since_unix_s(std::max<int64_t>(PeriodStart(first, kMinuteSeconds), 0));
  request.set_until_unix_s(PeriodStart(last, kQuarterSeconds) + kQuarterSeconds);
  request.set_by(last - first > kTimelineMarks * 3600 ? HistoryRequest::HOUR
                                                      : HistoryRequest::MINUTE);
  ACCEL_ASSIGN(job.series, query.AskWhole(request));
  auto& gaps = *job.series.mutable_gaps();
  const auto is_elsewhere = [&](const accel::v1::Gap& gap) {
    return !job.devices.contains(gap.device()) || gap.end_unix_s() <= first ||
           gap.start_unix_s() >= last;
  };
  gaps.erase(std::remove_if(gaps.begin(), gaps.end(), is_elsewhere), gaps.end());

  request.clear_uid();
  request.set_job(std::string(kUnattributedJob));
  ACCEL_ASSIGN(const accel::v1::History nobodys, query.AskWhole(request));
  for (const HistoryRow& row : nobodys.rows()) {
    if (job.devices.contains(row.device()) && row.start_unix_s() < last)
      job.unattributed_us += row.time_us();
  }
  return job;
}

// A mark for each equal stretch from the start to the end: as high as it was busy, or blank if it
// held nothing.
std::string Timeline(const JobSummary& job) {
  constexpr const char* kLevels[] = {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const int64_t first = job.total.first_unix_s(),
                length = std::max<int64_t>(job.total.last_unix_s() - first, 1);
  std::vector<std::pair<double, double>> marks(
      static_cast<size_t>(std::min(length, kTimelineMarks)));
  for (int64_t i = 0; auto& [busy, held] : marks) {
    const int64_t at = first + (2 * i++ + 1) * length / (2 * std::ssize(marks));
    const int64_t reach = length / (2 * std::ssize(marks));
    for (const HistoryRow& row : job.series.rows()) {
      if (row.last_unix_s() <= at - reach || row.first_unix_s() > at + reach) continue;
      busy += static_cast<double>(row.time_us());
      held += static_cast<double>(std::max(row.held_us(), row.time_us()));
    }
  }
  return JoinEach(marks, "", [&](const auto& mark) {
    return mark.second == 0 ? " "
                            : kLevels[static_cast<size_t>(std::ceil(8 * mark.first / mark.second))];
  });
}

std::string Advice(const JobSummary& job) {
  const HistoryRow& total = job.total;
  const std::optional<uint64_t> idle_us = IdleUs(total);
  if (!idle_us || total.held_us() < kAdviceFromUs) return "";
  if (job.unattributed_us > total.held_us() / 10)
    return "Its devices did work that names no process, as with MPS or ROCm, so it may have been "
           "busier than it seems.";
  if (total.time_us() == 0)
    return "It did no work on a device. Check that the program uses one, or run it without.";
  const auto unused = std::ranges::count_if(
      job.devices, [](const auto& device) { return device.second.time_us() == 0; });
  if (unused > 0)
    return fmt::format("It did no work on {} of its {} devices. Ask for fewer.", unused,
                       job.devices.size());
  if (Ratio(*idle_us, total.held_us()) > 0.75)
    return "It was busy for under a quarter of the time that it held. Feed the device faster, or "
           "release it between uses.";
  const auto is_roomy = [&job](const auto& device) {
    return device.second.peak_memory_bytes() > 0 &&
           device.second.peak_memory_bytes() < job.device_bytes.at(device.first) / 10;
  };
  return std::ranges::all_of(job.devices, is_roomy)
             ? "It used under a tenth of the memory. A smaller or a shared device may do."
             : "";
}

std::string JobText(const JobSummary& job, const HistoryQuery& query) {
  const HistoryRow& total = job.total;
  const absl::TimeZone zone = query.zone().rules;
  std::string text;
  const auto line = [&text](const char* label, const std::string& value) {
    if (!value.empty()) text += fmt::format("{:<10} {}\n", label, Printable(value));
  };
  line("job", job.tasks.size() > 1 ? fmt::format("{}, with {} tasks", job.asked, job.tasks.size())
                                   : ShortJobOf(total));
  line("name", total.name());
  line("user", total.of_any_uid() ? "several; --uid chooses one" : UserOrUid(total));
  line("group", total.group());
  line("account", total.account());
  line("namespace", total.namespace_name());
  line("start", FormatMoment(total.first_unix_s(), zone));
  line("end", total.holding() ? "running" : FormatMoment(total.last_unix_s(), zone));
  if (total.has_held_us())
    line("held", Span(total.held_us()) + (total.held_share_us() < total.held_us()
                                              ? fmt::format(", with others; its share is {}",
                                                            Span(total.held_share_us()))
                                              : ""));
  line("busy", TimeBasis(total).empty()
                   ? "unknown"
                   : fmt::format("{} ({}){}", Span(total.time_us()), TimeBasis(total),
                                 total.held_us() > 0
                                     ? fmt::format(", {:.0f}% of the time held",
                                                   100 * Ratio(total.time_us(), total.held_us()))
                                     : ""));
  if (total.has_energy_uj())
    line("energy", fmt::format("{} kWh ({})", Kwh(total.energy_uj()),
                               total.energy_partial() ? "partly measured" : "estimated"));
  if (total.has_co2_grams()) line("CO2", fmt::format("{:.1f} g (estimated)", total.co2_grams()));
  if (const auto& prices = query.prices())
    line("cost", fmt::format("{} {}", prices->Money(total.cost()), prices->currency));
  if (!TimeBasis(total).empty()) line("timeline", "|" + Timeline(job) + "|");
  line("gaps", job.series.gaps().empty()
                   ? "none"
                   : JoinFirst(job.series.gaps(), 3, "; ", [zone](const accel::v1::Gap& gap) {
                       return fmt::format("{} to {} ({})", FormatMoment(gap.start_unix_s(), zone),
                                          FormatMoment(gap.end_unix_s(), zone), gap.cause());
                     }));
  Table table("llrrr", {"device", "model", "held", "busy", "peak memory"});
  for (const auto& [name, row] : job.devices) {
    const uint64_t size = job.device_bytes.at(name);
    table.Add({name, row.model(), row.has_held_us() ? Span(row.held_us()) : "-",
               TimeBasis(row).empty() ? "-" : Span(row.time_us()),
               (row.peak_memory_bytes() > 0 ? BinarySize(row.peak_memory_bytes()) : "-") +
                   (size > 0 ? " of " + BinarySize(size) : "")});
  }
  const std::string advice = Advice(job);
  return fmt::format("{}\n{}{}", text, table.Text(), advice.empty() ? "" : "\n" + advice + "\n");
}

JsonValue JobJson(const JobSummary& job, const HistoryQuery& query) {
  JsonValue json = {{"tasks", job.tasks},
                    {"holding", job.total.holding()},
                    {"idle_us", OrNull(IdleUs(job.total))},
                    {"advice", TextOrNull(Advice(job))},
                    {"gaps", GapsJson(job.series, query.zone().rules)},
                    {"late_hosts", LateHostsJson(job.series)}};
  FillRowJson(job.total, query, json);
  json["devices"] = JsonArray(job.devices, [&](const auto& device) {
    const uint64_t size = job.device_bytes.at(device.first);
    JsonValue row = {{"device_memory_bytes", JsonIf(size > 0, size)}};
    FillRowJson(device.second, query, row);
    return row;
  });
  return json;
}

}  // namespace

Run DeclareJob(Options& options) {
  const auto name = std::make_shared<std::string>();
  const auto query = std::make_shared<HistoryQuery>();
  options.Parsed("job", "JOB", *name, ParseJobName,
                 "Such as slurm:4211, 4211, or a short id as top shows it");
  query->Declare(options);
  return [name, query](const Globals& globals) -> absl::StatusOr<int> {
    ACCEL_ASSIGN(const std::optional<int> wrong, query->Open(globals));
    if (wrong) return *wrong;
    ACCEL_ASSIGN(const JobSummary job, Summarise(*query, *name));
    fmt::print("{}", globals.json ? JsonText(JobJson(job, *query)) + "\n" : JobText(job, *query));
    std::fflush(stdout);
    for (const auto& host : job.series.late_hosts()) Warn(LateHostText(host, query->zone().rules));
    return 0;
  };
}

}  // namespace accelstat
