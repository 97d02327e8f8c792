// What the kernel tells of clients as it happens. Polling cannot see a client that lives between
// two readings, nor the end of any other. The daemon implements this with BPF.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "driver/report/account.h"
#include "proto/base/status.h"

namespace accelstat {

// One open file of a DRM device. Its times count from when the daemon began to listen.
struct TracedClient {
  // The opener. If that is root, or has the uid of the first process to submit work, it is the
  // latter. For a client that was open before the daemon listened, its first user stands in.
  std::shared_ptr<const HostProcess> owner;
  dev_t node = 0;
  bool seen_opened = false;
  bool has_work = false;  // It has given work to the kernel's GPU scheduler.
  bool closed = false;
  bool spent = false;  // It is closed, and no more of its work will end.

  // Where its last ioctl came from. The process may since have ended or closed the descriptor.
  pid_t pid = 0, thread = 0;
  int fd = -1;
  uint64_t opened_at_ns = 0, used_at_ns = 0;

  uint64_t done_ns = 0;     // The time of its work that has ended.
  uint64_t serial_ns = 0;   // The same, if all rings of the node are taken to work in turn.
  uint64_t running_ns = 0;  // At most this much more belongs to work that is on a ring now.
};

using TracedClients = std::map<uint64_t, TracedClient>;  // By the client's id in fdinfo.

// Any thread may call it.
class KernelEvents {
 public:
  virtual ~KernelEvents() = default;

  // Listens to the parts of the kernel that are loaded now. It may take a second.
  virtual void ListenToDrm() = 0;
  // OK if it hears of clients, or of the scheduler's work. Otherwise they say why not.
  virtual absl::Status hears_clients() const = 0;
  virtual absl::Status hears_work() const = 0;

  virtual TracedClients ClientsOf(const std::set<dev_t>& nodes) = 0;
  // Frees a spent client's room.
  virtual void Forget(uint64_t client_id) = 0;
  // How many events have been lost that may have been of these nodes.
  virtual uint64_t LostOf(const std::set<dev_t>& nodes) const = 0;

  // A descriptor that becomes readable when a client outside the scheduler begins to work, or -1.
  virtual int bell() const = 0;
  virtual void SilenceBell() = 0;

  // Of NVIDIA's nodes, only the opens can be heard.
  virtual void ListenToNvidia() = 0;
  virtual absl::Status hears_nvidia() const = 0;
  // How often other processes than the daemon have opened one.
  virtual uint64_t NvidiaOpens() const = 0;
  // The last process with this pid that opened one, or null.
  virtual std::shared_ptr<const HostProcess> NvidiaOpener(pid_t pid) const = 0;
};

// Hears nothing, for the reason given.
class NoKernelEvents : public KernelEvents {
 public:
  explicit NoKernelEvents(std::string_view why) : why_(absl::UnavailableError(std::string(why))) {}

  void ListenToDrm() override {}
  absl::Status hears_clients() const override { return why_; }
  absl::Status hears_work() const override { return why_; }
  TracedClients ClientsOf(const std::set<dev_t>&) override { return {}; }
  void Forget(uint64_t) override {}
  uint64_t LostOf(const std::set<dev_t>&) const override { return 0; }
  int bell() const override { return -1; }
  void SilenceBell() override {}
  void ListenToNvidia() override {}
  absl::Status hears_nvidia() const override { return why_; }
  uint64_t NvidiaOpens() const override { return 0; }
  std::shared_ptr<const HostProcess> NvidiaOpener(pid_t) const override { return nullptr; }

 private:
  absl::Status why_;
};

}  // namespace accelstat
