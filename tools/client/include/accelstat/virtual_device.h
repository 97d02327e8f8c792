// A private, simulated device for a test. Link accelstat::testing, which needs no test framework.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <vector>

#include "accelstat/context.h"

namespace accelstat {

// find_package defines the folder of the programs that were installed with this library.
namespace internal {
extern const char* installed_programs;
#ifdef ACCELSTAT_PROGRAMS
inline const char* const kInstalledPrograms = installed_programs = ACCELSTAT_PROGRAMS;
#endif
}  // namespace internal

// acceld's flags of the same names. What is empty is left out.
struct VirtualDeviceOptions {
  std::string chip{};
  std::string scenario{};
  std::vector<std::string> replay{};
  std::optional<uint32_t> devices{};
  std::string clock{};
  std::string speed{};
  std::vector<std::string> args{};  // Any other flags.
  std::string gpu{};
};

struct JobOptions {
  std::optional<uint32_t> uid{};  // Who is charged. Default: the caller.
  uint64_t count = 1;
  DeviceContext::Priority priority = accel::v1::SubmitRequest::NORMAL;
  bool all_clusters = false;
  uint32_t device = 0;
  std::string job{};  // Such as slurm:7.
};

// Usage that is stated, and not run.
struct UseOptions {
  std::optional<uint32_t> uid{};  // Default: the caller.
  std::string job{};
  double busy = 1;  // From 0 to 1. Uses that add up to more share the device.
  uint64_t memory_bytes = 0;
  std::chrono::nanoseconds start{};                    // From now.
  std::optional<std::chrono::nanoseconds> duration{};  // Default: until EndUse.
  pid_t pid = 0;  // The process that NVML names. Default: one that the daemon starts.
  uint32_t device = 0;
};

struct StatedUse {
  uint32_t device = 0;
  uint64_t id = 0;
  pid_t pid = 0;  // If it begins at once, on a virtual GPU. A restart gives it another.
};

// A daemon of its own, on ordinary files. By default it is idle, and its time is held. It ends
// with this object, or with this process if that is killed. For one thread at a time.
class VirtualDevice {
 public:
  // The programs come from $ACCEL_BIN, or else from PATH. If the daemon does not start, the error
  // has its message.
  static absl::StatusOr<VirtualDevice> Start(const VirtualDeviceOptions& options = {});
  VirtualDevice(VirtualDevice&&) noexcept;
  VirtualDevice& operator=(VirtualDevice&&) noexcept;
  ~VirtualDevice();

  // The file tree, with usage/, devices/ and sys/.
  std::filesystem::path path() const;
  // What stands for /sys.
  std::filesystem::path sysfs_root() const;
  // A device's folder as a phone has it.
  std::filesystem::path sysfs(uint32_t device = 0) const;
  std::filesystem::path socket() const;
  pid_t pid() const;
  // The daemon's warnings and errors so far.
  std::string log() const;
  // For the socket's other calls. It stays in place when this object is moved.
  Client& client();

  // These four first wait for firmware that has failed to be back. The files are current when
  // they return.

  // Runs a built-in network or a model file to its end.
  absl::Status Run(const std::string& network, const JobOptions& options = {});
  absl::Status Run(const accel::v1::LoadNetworkRequest& layers, const JobOptions& options = {});
  // Steps simulated time, on every device unless one is named.
  absl::Status Advance(std::chrono::nanoseconds time, std::optional<uint32_t> device = {});
  // `fault` is a name that `accelctl inject` knows; a `time` of 0 is its default.
  absl::Status Inject(const std::string& fault, std::chrono::nanoseconds time = {},
                      uint32_t device = 0);

  // A virtual GPU's faults last until they are ended.
  absl::Status InjectXid(uint32_t xid, uint32_t device = 0);
  absl::Status EndFault(const std::string& fault, uint32_t device = 0);

  absl::StatusOr<StatedUse> Use(const UseOptions& options = {});
  absl::Status EndUse(const StatedUse& use);
  // What leads a program to this daemon, and to the NVML of its GPUs.
  absl::StatusOr<std::map<std::string, std::string>> Env();
  // Kills the daemon, and starts another on the same paths with the same totals and uses.
  absl::Status Restart();

  // Returns once the firmware answers, as it does again some time after a fault.
  absl::Status WaitForFirmware(uint32_t device = 0);
  // Clears one file, such as "tpu_usage". Lifetime totals stay.
  absl::Status Clear(const std::string& name, uint32_t device = 0);
  // Lifetime totals.
  absl::StatusOr<accel::v1::Snapshot> Stats(uint32_t device = 0);
  // Past time per uid, summed over all devices unless one is named.
  absl::StatusOr<accel::v1::History> Report(const accel::v1::HistoryRequest& query = {},
                                            std::optional<uint32_t> device = {});

  // Stops the daemon and removes its files, as the destructor does, and tells how it ended.
  absl::Status Stop();

 private:
  struct State;
  explicit VirtualDevice(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace accelstat
