#pragma once

#include <mutex>

#include "driver/sources/hardware/reader.h"
#include "driver/sources/nvml/nvml_library.h"

namespace accelstat::nvml {

// The library and its GPUs, for the finder and all readers.
//
// A GPU cannot be reset while NVML has it open, and only a shutdown closes it. So once a GPU is
// lost, NVML is started afresh and asked about the others only. The lost one is tried again after a
// wait that doubles each time.
class Catalog {
 public:
  struct Open {
    std::shared_ptr<const Library> library;  // Null if no GPU works.
    std::vector<Listing> gpus;
    std::string version;
  };

  explicit Catalog(const HostRoots& host)
      : folder_(host.sysfs + "/bus/pci/drivers/nvidia/"), now_(host.now) {}

  // kAborted while a GPU sleeps, since starting the library would wake them all.
  absl::StatusOr<Open> Use();
  void NoteLost(const std::string& uuid, const absl::Status& why);
  std::string FolderOf(const Listing& gpu) const { return folder_ + gpu.pci_address; }

 private:
  absl::Status Start();
  absl::Status List();
  void Close();

  const std::string folder_;
  const HostClock now_;
  std::mutex mutex_;
  Open open_;
  std::weak_ptr<const Library> closing_;  // A reader may be in the middle of a call.
  std::optional<uint64_t> list_at_ns_ = 0;
  uint64_t wait_ns_ = 0, closed_at_ns_ = 0;
};

}  // namespace accelstat::nvml
