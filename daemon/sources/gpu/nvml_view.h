#pragma once

#include "daemon/sources/firmware/process.h"
#include "daemon/sources/gpu/sample_ring.h"
#include "proto/abi/fault.h"
#include "proto/abi/gpu_page_file.h"
#include "proto/chips/gpu_file.h"

namespace accelstat {

// What NVML shows of one virtual GPU. Every figure follows from its stated uses and its faults.
class NvmlView {
 public:
  // `start_us` is the date of simulated time 0.
  NvmlView(const GpuModel& model, uint32_t index, uint64_t start_us, uint64_t energy_uj,
           std::unique_ptr<GpuPageFile> page);

  // Call it before the uses pass to `to_ns`, on their way to `end_ns`.
  void Pass(StatedUses& uses, uint64_t to_ns, uint64_t end_ns);
  void AddEnergy(uint64_t energy_uj) { energy_uj_ += energy_uj; }
  void Publish(StatedUses& uses);
  void SetFault(GpuFault fault, bool lasts, uint32_t xid);

  bool Has(GpuFault fault) const { return faults_[static_cast<size_t>(fault)]; }
  // It does no work.
  bool away() const {
    return Has(GpuFault::kOffBus) || Has(GpuFault::kReload) || Has(GpuFault::kUnplug);
  }
  uint64_t energy_uj() const { return energy_uj_; }
  const gpu::State& state() const { return state_; }

 private:
  void GivePids(StatedUses& uses);
  void ListProcesses(const StatedUses& uses);

  const GpuModel& model_;
  uint64_t start_us_, energy_uj_;
  double celsius_;
  std::bitset<std::size(kGpuFaultNames)> faults_;
  SampleRing ring_;
  std::map<uint64_t, std::unique_ptr<FirmwareProcess>> stand_ins_;  // By the id of the use.
  gpu::State state_;
  std::unique_ptr<GpuPageFile> page_;
};

}  // namespace accelstat
