#pragma once

#include "driver/device/device.h"

namespace accelstat {

// What serves the file tree: a mount, or a folder of plain files. The files go with it.
class FileFace {
 public:
  virtual ~FileFace() = default;

  virtual void AddDevice(Device& device) = 0;

  // A call has changed the device. Calls `done` once the files show that, with totals of at least
  // that freshness, or with the reason why they do not.
  virtual void CatchUp(Device& device, Freshness freshness, OnDone done) = 0;
};

}  // namespace accelstat
