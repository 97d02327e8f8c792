#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "driver/device/hooks.h"
#include "driver/device/sampler.h"
#include "driver/energy/energy_split.h"
#include "driver/ledger/hold_split.h"
#include "driver/ledger/ledger.h"
#include "driver/ledger/process_table.h"
#include "driver/runtime/runtime.h"

namespace accelstat {

// What a call needs of a device's source.
enum class Need : uint8_t { kNothing, kMemory, kJobs, kSteps, kTime, kUses, kFaults };

// One accelerator: it takes its source's reports through the journal into the ledger, and tells
// the taps. It does not know what kind of source it has. All runs on one thread, and nothing
// blocks.
class Device final : public SourceListener {
 public:
  // Must have Poll called no later than the time given.
  using Timer = std::function<void(Clock::time_point)>;

  // `source` must outlive it.
  Device(const DeviceOptions& options, Source& source, Timer timer);
  Device(const Device&) = delete;

  // Before the source starts: totals that hold its reports up to `saved`.
  void Restore(Ledger ledger, SavedProgress saved = {});
  void set_journal(Journal* journal) { journal_ = journal; }
  void AddTap(std::weak_ptr<Tap> tap);
  void Poll();

  // OK if the source has what a call needs, and else the error for the caller.
  absl::Status Require(Need need) const;
  // Clears a file, work that the source has not yet reported included.
  void Clear(const Attribute& attribute, std::function<void()> done);
  // A file has been read. Readers that share one sample all see it before it is reset.
  void NoteRead(const Attribute& attribute);
  // Also asks for the time that it used.
  void CloseContext(Context& context);

  uint32_t index() const { return options_.index; }
  const DeviceInfo& info() const { return info_; }
  Source& source() const { return source_; }
  Sampler& sampler() { return sampler_; }
  Health health() const { return sampler_.health(); }
  Ledger& ledger() { return ledger_; }
  const Ledger& ledger() const { return ledger_; }
  const Attributes& attributes() const { return attributes_; }
  const Incidents& incidents() const { return incidents_; }
  const Condition& condition() const { return condition_; }
  // Those that it has files for.
  const SensorSet& sensors() const { return sensors_; }
  // A meter that came later than the files counts too.
  bool metered() const { return sensors_.energy || condition_.bases.energy != Basis::kUnknown; }
  HoldSplit& holds() { return hold_split_; }
  const HoldSplit& holds() const { return hold_split_; }
  ProcessTable& processes() { return processes_; }
  const ProcessTable& processes() const { return processes_; }

  // For the source.
  void OnReport(Report report) override;
  absl::Status OnInfo(const DeviceInfo& info) override;
  void OnUp() override { sampler_.Sample(); }
  void OnDown(const absl::Status& why) override;
  void Count(uint64_t Incidents::*incident) override;
  void WakeAt(Clock::time_point when) override { timer_(when); }
  void Settle(OnDone done) override { sampler_.Refresh(Freshness::kExact, std::move(done)); }
  const Position& position() const override { return position_; }
  const SavedProgress& saved() const override { return saved_; }

 private:
  void UseLedger(Ledger ledger);
  void Date(Report& report);
  void SplitHolds(std::optional<int64_t> previous_us, Report& report);
  void Apply(const Report& report, uint64_t losses);
  void ForEachTap(const std::function<void(Tap&)>& call);

  DeviceOptions options_;
  Source& source_;
  Timer timer_;
  DeviceInfo info_;
  Sampler sampler_{options_, source_, *this};
  Ledger ledger_;
  Attributes attributes_;
  Incidents incidents_;
  Position position_;
  SavedProgress saved_;
  std::optional<int64_t> covered_until_us_;
  std::optional<Gap> open_gap_;
  Condition condition_;
  SensorSet sensors_;
  EnergySplit energy_split_;
  HoldSplit hold_split_;
  Position split_at_;  // The boot and, as its number, the clock of the last report that was split.
  ProcessTable processes_;
  bool has_reported_ = false;
  uint64_t losses_ = 0;  // How often the source has gone down.
  Journal* journal_ = nullptr;
  std::vector<std::weak_ptr<Tap>> taps_;
};

// Asks all at once, so that hung devices cost one wait between them.
void RefreshAll(std::span<Device* const> devices, Freshness freshness, std::function<void()> done);

}  // namespace accelstat
