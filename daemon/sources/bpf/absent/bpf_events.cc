#include "daemon/sources/bpf/bpf_events.h"

namespace accelstat {

std::shared_ptr<KernelEvents> MakeBpfEvents(const Procfs&) {
  return std::make_shared<NoKernelEvents>("acceld was built without " ACCEL_BPF_LACKS);
}

}  // namespace accelstat
