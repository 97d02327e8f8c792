#include "daemon/bills/lines.h"

#include <absl/container/node_hash_map.h>

#include "daemon/bills/row.h"
#include "daemon/store/slots.h"
#include "driver/host/cgroup.h"
#include "proto/base/text.h"
#include "proto/base/uid.h"

namespace accelstat {

using accel::v1::HistoryRequest;
using accel::v1::Labels;

// Stored rows that agree in all of this make one line.
struct LineMaker::Source {
  int64_t start, end;
  uint32_t slot;
  const Account* account;
  const Labels *of_job, *of_user;
  const accel::v1::Prices::Price* price;

  int32_t owner() const {
    return of_job != nullptr && of_job->has_owner() ? of_job->owner() : account->uid;
  }
  bool operator==(const Source&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Source& s) {
    return Hash::combine(std::move(hash), s.start, s.slot, s.account, s.of_job, s.of_user, s.price);
  }
};

// Reads each job's and each user's names once.
class LineMaker::Names {
 public:
  Names(History::Parts parts, Sql& part, bool jobs_labelled)
      : parts_(parts), part_(part), jobs_labelled_(jobs_labelled) {}

  absl::Status Fill(const RowKey& key, Source& source) {
    const auto [job, new_job] = jobs_.try_emplace({key.uid, key.job});
    auto& [account, versions] = job->second;
    if (new_job) {
      ACCEL_ASSIGN(account, AccountOf(part_, key.uid, key.job));
    }
    // A name that a user made up must not lead to someone else's labels.
    if (new_job && jobs_labelled_ && key.job != 0 && !account.is_private) {
      ACCEL_ASSIGN(versions, LabelVersions::Read(parts_, account.job));
    }
    source.account = &account;
    source.of_job = versions.At(key.start_unix_s);
    // Nor must a scheduler's job that someone has imitated among their own cgroups.
    if (source.owner() != account.uid && account.uid != 0 && source.of_job->has_runs_as() &&
        source.of_job->runs_as() != account.uid && IsSchedulersJob(account.job))
      source.of_job = nullptr;
    const auto [user, new_user] = users_.try_emplace(source.owner());
    if (new_user) {
      ACCEL_ASSIGN(user->second,
                   LabelVersions::Read(parts_, UserSubject(ShownUid(source.owner()))));
    }
    source.of_user = user->second.At(key.start_unix_s);
    return absl::OkStatus();
  }

 private:
  History::Parts parts_;
  Sql& part_;
  bool jobs_labelled_;
  absl::node_hash_map<std::pair<int64_t, int64_t>, std::pair<Account, LabelVersions>> jobs_;
  absl::node_hash_map<int32_t, LabelVersions> users_;
};

absl::StatusOr<LineMaker> LineMaker::Of(History::Parts parts, const BillScope& scope,
                                        const HistoryRequest& request, const Viewer& viewer) {
  LineMaker maker(scope, request, viewer);
  const std::optional<int64_t> uid =
      request.has_uid() ? std::optional(ShownUid(request.uid())) : std::nullopt;
  ACCEL_ASSIGN(maker.job_, FindJob(parts, request.job(), uid, viewer));
  maker.jobs_matter_ = IsPer(request, HistoryRequest::JOB) || request.has_job();
  std::string host = HostName();
  for (Sql* part : parts) {
    ACCEL_ASSIGN(
        const auto labelled,
        part->Number("SELECT 1 FROM labels WHERE subject >= ';' OR subject < ':' LIMIT 1"));
    maker.jobs_labelled_ |= labelled.has_value();
    ACCEL_TRY(part->Run("SELECT name FROM hosts", {}, [&host](const SqlRow& row) {
      host = PrintableWithin(row.Bytes(0), kMaxLabelBytes);
      return Sql::Stop();
    }));
  }
  for (const auto& [slot, record] : scope.devices) {
    auto& [about, prices] = maker.devices_[slot];
    about.set_name(DeviceName(slot, record));
    about.set_host(host);
    if (const auto chip = ChipFromStored(record.chip()); chip.ok())
      about.set_model(std::string((*chip)->name));
    if (record.has_memory_bytes()) about.set_memory_bytes(record.memory_bytes());
    for (const auto& price : request.prices().prices()) {
      if (PriceIsFor(price, about)) prices.push_back(&price);
    }
  }
  return maker;
}

void LineMaker::ListDevices(accel::v1::History& out) const {
  for (const auto& [slot, device] : devices_) *out.add_devices() = device.about;
}

absl::Status LineMaker::Add(History::Parts parts, Sql& part, Period slice, Period period,
                            std::vector<BillLine>& lines) const {
  std::vector<UsageRow> rows;
  ACCEL_TRY(ReadUsage(part, slice.start, slice.end,
                      [&rows](const UsageRow& row) { rows.push_back(row); }));
  Names names(parts, part, jobs_labelled_);
  absl::flat_hash_map<Source, Sum> sums;
  for (auto& [key, sum, intact] : rows) {
    const int64_t start = key.start_unix_s, end = start + key.seconds;
    if (start < period.start)
      return absl::DataLossError("the search for the next row of usage went wrong");
    const auto device = devices_.find(key.slot);
    if (device == devices_.end()) continue;
    // A stored sum cannot be split, and is not put in a period that only part of it belongs to.
    const bool sticks_out = request_->by() != HistoryRequest::WHOLE && end > period.end;
    Source source{sticks_out ? start : period.start, sticks_out ? end : period.end, key.slot};
    if (!jobs_matter_ && !jobs_labelled_ && key.uid != kNobodyUid) key.job = 0;
    ACCEL_TRY(names.Fill(key, source));
    const auto& prices = device->second.prices;
    const auto price =
        std::ranges::find_if(prices, [start](auto* one) { return one->since_unix_s() <= start; });
    if (price != prices.end()) source.price = *price;
    sums[source] += sum;
  }
  lines.reserve(lines.size() + sums.size());
  for (const auto& [source, sum] : sums) ACCEL_TRY(AddLine(source, sum, lines));
  return absl::OkStatus();
}

absl::Status LineMaker::AddLine(const Source& source, const Sum& sum,
                                std::vector<BillLine>& lines) const {
  const Labels& of_job = source.of_job != nullptr ? *source.of_job : Labels::default_instance();
  const std::string_view job = source.account->JobFor(viewer_);
  if (request_->has_uid() && source.owner() != request_->uid()) return absl::OkStatus();
  if (request_->has_job() && !job_.Includes(job, of_job.id())) return absl::OkStatus();
  const accel::v1::BilledDevice& device = devices_.at(source.slot).about;
  auto& [row, cost] = lines.emplace_back();
  SetFigures(sum, row);
  row.set_start_unix_s(source.start);
  row.set_seconds(source.end - source.start);
  row.set_uid(source.owner());
  row.set_job(std::string(job));
  row.set_holding(scope_->holding.contains({source.slot, *source.account}));
  if (source.of_user != nullptr) {
    row.set_user(source.of_user->name());
    row.set_group(source.of_user->group());
  }
  if (source.of_job != nullptr) {
    row.set_account(of_job.account());
    row.set_namespace_name(of_job.namespace_name());
    row.set_job_id(of_job.id());
    if (viewer_.MaySee({static_cast<uid_t>(source.owner())})) row.set_name(of_job.name());
  }
  row.set_device(device.name());
  row.set_model(device.model());
  row.set_host(device.host());
  row.set_payer(PayerOf(row));
  if (!request_->has_prices() || job == kIdleJob) return absl::OkStatus();
  if (source.price == nullptr) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "no price matches the usage of {} ({}) on {}; add a [[price]] for it",
                 device.name(), device.model(),
                 absl::FormatTime("%F at %R UTC", absl::FromUnixSeconds(sum.first_unix_s),
                                  absl::UTCTimeZone()));
  }
  if (!CanPrice(sum, *source.price)) {
    return Error(
        absl::StatusCode::kFailedPrecondition,
        "{} ({}) did not measure what its price charges for; give it a [[price]] with held_hour",
        device.name(), device.model());
  }
  cost = CostOf(sum, *source.price);
  if (source.price->co2_grams_per_kwh() > 0 && sum.metered)
    row.set_co2_grams(static_cast<double>(row.energy_uj()) / 3.6e12 *
                      source.price->co2_grams_per_kwh());
  return absl::OkStatus();
}

std::string LineMaker::PayerOf(const accel::v1::HistoryRow& row) const {
  if (row.uid() == kNobodyUid) return "";
  const auto& payers = request_->prices().payers();
  std::string uid = std::to_string(ShownUid(row.uid()));
  for (const std::string& user : {row.user(), uid}) {
    if (const auto payer = payers.find(user); payer != payers.end()) return payer->second;
  }
  for (const std::string& name : {row.account(), row.namespace_name(), row.user()}) {
    if (!name.empty()) return name;
  }
  return uid;
}

}  // namespace accelstat
