// A fake host with one DRM device, read on a clock of the test's own.
#pragma once

#include "driver/sources/drm/drm.h"
#include "tests/driver/sources/read_device.h"

namespace accelstat {

inline std::unique_ptr<DeviceFinder> UncachedDrmFinder(const HostRoots& roots) {
  return MakeDrmFinder(roots, {});
}

struct DrmRig {
  explicit DrmRig(const std::string& driver = "toy", const std::string& node = "renderD128")
      : folder(host.AddDevice("0000:03:00.0", driver, node)) {}

  FakeHost host;
  std::string folder;
  TestClock clock;
  ReadDevice device{host, UncachedDrmFinder, clock.reader()};
};

}  // namespace accelstat
