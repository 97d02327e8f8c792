#pragma once

#include "daemon/sources/gpu/nvml_view.h"
#include "driver/runtime/options.h"
#include "driver/sources/source.h"

namespace accelstat {

class VirtualGpu;

// What a daemon's virtual GPUs share.
struct GpuHost {
  GpuModel model;
  double speed = 1;
  std::function<std::string()> folder;  // Of the pages. It is known once the socket is.
  std::vector<VirtualGpu*> gpus;
};

// A GPU whose usage is stated. It reports at each change of its uses, so that the history dates
// their time exactly. A restart with a state goes on at the simulated time that was saved.
class VirtualGpu final : public Source, TimeControl, FaultControl {
 public:
  VirtualGpu(const DeviceOptions& options, std::shared_ptr<GpuHost> host);

  DeviceInfo info() const override;
  LinkState state() const override { return {view_ ? LinkState::kUp : LinkState::kComingUp}; }
  void Start(OnDone ready) override;
  void Stop() override { stopped_ = true; }
  void Sample() override;
  void Poll() override;
  TimeControl* time() override { return this; }
  StatedUses* uses() override { return &uses_; }
  FaultControl* faults() override { return this; }

 private:
  void Advance(uint64_t time_ns, OnDone done) override;
  void WaitForEnd(std::weak_ptr<void> owner, OnDone done) override;
  void Inject(const accel::v1::InjectRequest& request, OnDone done) override;

  uint64_t DueNs() const;
  Report NextReport();
  void Describe(Condition& condition) const;

  const DeviceOptions options_;
  const std::shared_ptr<GpuHost> host_;
  StatedUses uses_;
  std::optional<NvmlView> view_;
  Clock::time_point started_at_, next_sample_at_;
  uint64_t skipped_ns_ = 0;
  std::optional<uint64_t> goal_ns_;  // Of the open sample.
  bool asked_ = false, reporting_ = false, stopped_ = false;
  std::vector<std::pair<std::weak_ptr<void>, OnDone>> end_waiters_;
};

}  // namespace accelstat
