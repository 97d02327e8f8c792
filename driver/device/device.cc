#include "driver/device/device.h"

namespace accelstat {

Device::Device(const DeviceOptions& options, Source& source, Timer timer)
    : options_(options),
      source_(source),
      timer_(std::move(timer)),
      info_(source.info()),
      ledger_(*info_.chip),
      sensors_(info_.sensors) {
  source.set_listener(*this);
  UseLedger(Ledger(*info_.chip));
}

// The files depend on what the source measures, so they are made again.
void Device::UseLedger(Ledger ledger) {
  ledger_ = std::move(ledger);
  ledger_.set_coverage(info_.coverage);
  attributes_ = DeviceAttributes(*this);
}

void Device::Restore(Ledger ledger, SavedProgress saved) {
  UseLedger(std::move(ledger));
  saved_ = std::move(saved);
  incidents_ = saved_.incidents;
  position_ = saved_.position;
  covered_until_us_ = saved_.until_us;
}

absl::Status Device::OnInfo(const DeviceInfo& info) {
  const Chip& counted = ledger_.chip();
  const bool other_chip = !info.chip->CountsLike(counted);
  if (other_chip && (position_.boot_id != 0 || !ledger_.empty())) {
    return Invalid("it is a {}, but the totals are those of a {}", info.chip->NameBeside(counted),
                   counted.NameBeside(*info.chip));
  }
  info_ = info;
  if (other_chip) UseLedger(Ledger(*info.chip));
  // Once it has reported it may be served, and then its files must stay the same.
  const bool gains_sensors = info.sensors.any() && !sensors_.any() && !has_reported_;
  if (gains_sensors) sensors_ = info.sensors;
  if (gains_sensors || info.coverage != ledger_.coverage()) UseLedger(std::move(ledger_));
  ledger_.set_chip(*info.chip);
  return absl::OkStatus();
}

void Device::Poll() {
  source_.Poll();  // First: if the daemon was the slow one, its readers are not told "stale".
  sampler_.Poll();
}

// Reports never overlap, unless the clock has been set back.
void Device::Date(Report& report) {
  auto& [start_us, end_us] = report.covers;
  if (options_.clock_start) {
    // Firmware stops to report at the end of each simulated minute, so one moment dates it all.
    start_us = end_us = *options_.clock_start * kUsPerSecond +
                        static_cast<int64_t>(report.condition.simulated_ns / 1000);
    if (report.step) start_us -= static_cast<int64_t>(report.step->span_ns / 1000);
  } else if (end_us == 0) {
    end_us = report.condition.failed ? covered_until_us_.value_or(UnixUs()) : UnixUs();
  }
  if (report.step && !options_.clock_start) report.step->ahead_ns = 0;
  const int64_t previous_us = std::min(covered_until_us_.value_or(end_us), end_us);
  start_us = std::clamp(start_us, previous_us, end_us);
  if (report.gap) report.gap->time = {previous_us, end_us};
  // While the clock is behind, as before a board has the network's time, a gap's end is unknown.
  if (report.gap && end_us < covered_until_us_ && !open_gap_) {
    open_gap_ = Gap{report.gap->cause, false, {covered_until_us_.value_or(0)}};
  } else if (open_gap_ && end_us >= open_gap_->time.start_us) {
    open_gap_->time.end_us = end_us;
    open_gap_->is_incident = report.gap && report.gap->is_incident;
    report.gap = std::exchange(open_gap_, std::nullopt);
  }
  covered_until_us_ = end_us;
}

// Time held is by the device's own clock, as busy time is. Unlike simulated time, a real device's
// goes on through a restart of the daemon.
void Device::SplitHolds(std::optional<int64_t> previous_us, Report& report) {
  const auto [start_us, end_us] = report.covers;
  const uint64_t now_ns = report.condition.simulated_ns;
  const Position before = std::exchange(split_at_, {report.position.boot_id, now_ns});
  uint64_t span_ns = static_cast<uint64_t>(end_us - start_us) * 1000;
  Interval dates = report.covers;
  if (report.step) {
    span_ns = report.step->span_ns;
  } else if (!info_.chip->real) {
    const bool same_boot = before.boot_id == report.position.boot_id;
    const bool counted_before = !same_boot && saved_.position.boot_id == report.position.boot_id;
    span_ns = counted_before ? 0
                             : now_ns / 1000 * 1000 -
                                   (same_boot ? std::min(before.number, now_ns) / 1000 * 1000 : 0);
    dates.start_us = std::min(previous_us.value_or(start_us), start_us);
  }
  hold_split_.Split(span_ns, dates, report);
  report.tells_held = true;
}

void Device::OnReport(Report report) {
  // At a high speed, even the first report may cover days.
  if (!covered_until_us_ && options_.clock_start)
    covered_until_us_ = *options_.clock_start * kUsPerSecond;
  const std::optional<int64_t> previous_us = covered_until_us_;
  Date(report);
  if (report.gap && report.gap->is_incident) ++incidents_.gaps;
  report.AddJoblessTime(ledger_.chip().clusters);
  energy_split_.Split(report);
  if (report.holds) SplitHolds(previous_us, report);
  if (journal_ == nullptr) return Apply(report, losses_);
  // Nobody sees it, and the source keeps it, until the journal has it.
  const auto kept = std::make_shared<Report>(std::move(report));
  journal_->Append(index(), *kept, [this, kept, losses = losses_] { Apply(*kept, losses); });
}

void Device::Apply(const Report& report, uint64_t losses) {
  if (report.position.boot_id != position_.boot_id) ForEachTap(&Tap::OnReset);
  has_reported_ = true;
  position_ = report.position;
  condition_ = report.condition;
  ledger_.Add(report);
  processes_.Add(report);
  ForEachTap([&report](Tap& tap) { tap.OnReport(report); });
  // If the source went down while the journal had the report, it answers no open sample.
  if (losses != losses_) return;
  source_.Acknowledge(position_);
  if (report.more_follows) return source_.Sample();
  // A real client's last usage goes with it, so one that somebody follows is read more often.
  sampler_.set_hurried(info_.least_interval.count() > 0 && processes_.followed());
  sampler_.OnSample(condition_, [this] { ForEachTap(&Tap::OnSample); });
}

void Device::OnDown(const absl::Status& why) {
  ++losses_;
  sampler_.OnDown(why);
}

void Device::Count(uint64_t Incidents::*incident) {
  ++(incidents_.*incident);
  if (journal_ != nullptr) journal_->SaveIncidents(index());
}

void Device::AddTap(std::weak_ptr<Tap> tap) {
  ForEachTap([](Tap&) {});  // Drops those that have gone.
  taps_.push_back(std::move(tap));
}

void Device::ForEachTap(const std::function<void(Tap&)>& call) {
  std::erase_if(taps_, [&call](const std::weak_ptr<Tap>& weak) {
    const std::shared_ptr<Tap> tap = weak.lock();
    if (tap) call(*tap);
    return !tap;
  });
}

absl::Status Device::Require(Need need) const {
  const auto unless = [this](bool has_it, std::string_view what) {
    if (has_it) return absl::OkStatus();
    return Error(absl::StatusCode::kFailedPrecondition, "accel{} cannot {}{}{}", index(), what,
                 info_.advice.empty() ? "" : ": ", info_.advice);
  };
  switch (need) {
    case Need::kNothing:
      break;
    case Need::kMemory:
      return unless(source_.runtime() != nullptr, "show or hold memory");
    case Need::kJobs:
      return unless(info_.runs_jobs, "run jobs");
    case Need::kSteps:
      return unless(info_.steps_jobs, "step time for a job");
    case Need::kTime:
      return unless(source_.time() != nullptr, "control its time");
    case Need::kUses:
      return unless(source_.uses() != nullptr, "take stated usage");
    case Need::kFaults:
      return unless(source_.faults() != nullptr, "take faults");
  }
  return absl::OkStatus();
}

void Device::Clear(const Attribute& attribute, std::function<void()> done) {
  const auto clear = [&attribute, done = std::move(done)] {
    attribute.clear();
    done();
  };
  sampler_.Refresh(Freshness::kNow, [this, &attribute, clear](const absl::Status&) {
    if (journal_ == nullptr) return clear();
    journal_->Clear(index(), attribute.path, clear);
  });
}

void Device::NoteRead(const Attribute& attribute) {
  if (attribute.after_read) sampler_.AfterReaders(attribute.after_read);
}

void Device::CloseContext(Context& context) {
  source_.runtime()->contexts.Close(context);
  sampler_.Refresh(Freshness::kNow, [](const absl::Status&) {});
}

void RefreshAll(std::span<Device* const> devices, Freshness freshness, std::function<void()> done) {
  if (devices.empty()) return done();
  const auto left =
      std::make_shared<std::pair<size_t, std::function<void()>>>(devices.size(), std::move(done));
  for (Device* device : devices) {
    device->sampler().Refresh(freshness, [left](const absl::Status&) {
      if (--left->first == 0) left->second();
    });
  }
}

}  // namespace accelstat
