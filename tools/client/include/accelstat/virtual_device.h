// A private, simulated device for a test. Link accelstat::testing, which needs no test framework.
#pragma once

#include <sys/types.h>

#include <filesystem>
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
};

struct JobOptions {
  std::optional<uint32_t> uid{};  // Who is charged. Default: the caller.
  uint64_t count = 1;
  DeviceContext::Priority priority = accel::v1::SubmitRequest::NORMAL;
  bool all_clusters = false;
  uint32_t device = 0;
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
