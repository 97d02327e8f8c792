// What a kind of real device must provide. Real drivers can block for ever, so the daemon gives
// each finder and each reader a thread of its own, and they may take their time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "driver/host/procfs.h"
#include "driver/sources/source.h"

namespace accelstat {

// The roots of the kernel's files.
struct HostRoots {
  std::string sysfs = "/sys";
  Procfs procfs;
};

// Reads one device, which it knows by its id alone: it may be away, or come back renumbered.
class DeviceReader {
 public:
  virtual ~DeviceReader() = default;

  // The usage beyond the baselines, which it moves. With `first`, what the counters hold is from
  // before accounting began, and is not to be charged. Only a device that has never been read has
  // no baselines.
  virtual Report Read(Baselines& baselines, bool first) = 0;
};

struct Search {
  std::vector<DeviceInfo> devices;
  std::string looked_for;  // To show if there are none.
};

class DeviceFinder {
 public:
  virtual ~DeviceFinder() = default;

  // It is called again and again, and must not keep a device awake.
  virtual Search Find() = 0;
  // For a device that Find has given, in this daemon or an earlier one. It must not block.
  virtual std::unique_ptr<DeviceReader> Open(const DeviceInfo& device) = 0;
  virtual bool TellsProcesses() const { return true; }
};

// Makes a reader's results into reports that go on from the last, across restarts and reboots.
class Reporter {
 public:
  // `at_start` says that the device was there when the daemon started, and was not plugged in.
  Reporter(std::unique_ptr<DeviceReader> reader, Procfs procfs, Baselines saved, bool at_start)
      : reader_(std::move(reader)),
        procfs_(std::move(procfs)),
        baselines_(std::move(saved)),
        at_start_(at_start) {}

  Report Next();

 private:
  std::unique_ptr<DeviceReader> reader_;
  Procfs procfs_;
  Baselines baselines_;
  bool at_start_;
  Bases bases_;  // As of the last time that the device was there.
};

// The report of a device that is not there.
Report AbsentReport(std::string why);

}  // namespace accelstat
