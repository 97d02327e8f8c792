// How the daemon's other parts follow a Device.
#pragma once

#include <functional>

#include "driver/sources/source.h"

namespace accelstat {

// Is told of each change before it is made. It must call each `then` once, on the loop and in the
// order of the calls, whatever becomes of the disk; the change is made then.
class Journal {
 public:
  virtual ~Journal() = default;
  virtual void Append(uint32_t device, const Report& report, std::function<void()> then) = 0;
  // `path` is that of an attribute with a `clear`.
  virtual void Clear(uint32_t device, const std::string& path, std::function<void()> then) = 0;
  virtual void SaveIncidents(uint32_t device) = 0;
};

// Is told of each report just after the ledger has counted it.
class Tap {
 public:
  virtual ~Tap() = default;
  virtual void OnReport(const Report&) {}
  // The reports that follow come from a new boot of the firmware.
  virtual void OnReset() {}
  // All parts of a report are in, and no reader has been answered from it yet.
  virtual void OnSample() {}
};

}  // namespace accelstat
