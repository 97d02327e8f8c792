// What a kind of real device must provide. Real drivers can block for ever, so the daemon gives
// each finder and each reader a thread of its own, and they may take their time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "driver/energy/idle_power.h"
#include "driver/host/kernel_events.h"
#include "driver/host/moment.h"
#include "driver/host/procfs.h"
#include "driver/sources/source.h"

namespace accelstat {

// The roots of the kernel's files, its clocks and its events.
struct HostRoots {
  std::string sysfs = "/sys";
  Procfs procfs;
  HostClock now = Moment::Now;
  std::shared_ptr<KernelEvents> events =
      std::make_shared<NoKernelEvents>("nothing listens to the kernel");
};

inline constexpr std::chrono::milliseconds kGlanceInterval(100);

// Reads one device, which it knows by its id alone: it may be away, or come back renumbered.
class DeviceReader {
 public:
  virtual ~DeviceReader() = default;

  // The usage since `state`, which it moves on. With `first`, what the counters hold is from before
  // accounting began, and is not to be charged.
  virtual Report Read(SourceState& state, bool first) = 0;
  // How long the driver keeps the usage of a process that has ended. A longer pause is a gap.
  virtual std::chrono::seconds KeepsUsageFor() const { return {}; }

  // A glance, between two readings, notes the counters of clients that may end before the next.
  // With `opened`, some device has just been opened, or a client has begun to work.
  virtual void Glance(bool /*opened*/) {}
  // Asked after each reading and glance. If so, the next glance comes after kGlanceInterval.
  virtual bool WantsGlance() const { return false; }
};

struct Search {
  std::vector<DeviceInfo> devices;
  std::string looked_for;                 // To show if there are none.
  std::vector<std::string> node_folders;  // An open of a file in one of these prompts a glance.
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
  struct Options {
    HostRoots host;
    Clock::duration poll_interval = std::chrono::seconds(1);
    bool at_start = true;  // It may have been in use since before accounting began.
  };

  Reporter(std::unique_ptr<DeviceReader> reader, Options options, const SavedProgress& saved)
      : reader_(std::move(reader)),
        options_(std::move(options)),
        state_(saved.state),
        saved_until_us_(saved.until_us) {}

  Report Next();
  DeviceReader& reader() { return *reader_; }

 private:
  // Says which time the report covers, and whether some of it went unseen.
  void Date(const Moment& now, Report& report);

  std::unique_ptr<DeviceReader> reader_;
  Options options_;
  SourceState state_;
  std::optional<int64_t> saved_until_us_;
  std::optional<uint64_t> read_at_ns_;
  bool rebooted_ = false;
  IdleLearner idle_;
  Bases bases_;  // As of the last time that the device was there.
};

// The report of a device that is not there.
Report AbsentReport(std::string why);

}  // namespace accelstat
