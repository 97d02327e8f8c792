#include "daemon/sources/bpf/bpf_events.h"

#include <bpf/bpf.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <atomic>
#include <filesystem>
#include <mutex>

#include "daemon/sources/bpf/libbpf/program_group.h"
#include "daemon/sources/bpf/maps.h"
#include "driver/host/kernel_files.h"

namespace accelstat {
namespace {

using GroupOr = absl::StatusOr<std::shared_ptr<const ProgramGroup>>;

// A closed client's queued work is most likely cancelled, which no event tells. Work that runs is
// waited for much longer.
constexpr uint64_t kWaitForQueuedNs = 60'000'000'000, kWaitForRunningNs = 1440 * kWaitForQueuedNs;

uint32_t KernelsNumberOf(dev_t node) { return major(node) << 20 | minor(node); }

// Events have the pids of the host's own pid namespace, whose inode has a fixed number.
absl::Status CheckHasHostsPids(const Procfs& procfs) {
  constexpr ino_t kHostsPidNamespace = 0xEFFFFFFC;
  const char* process = procfs.kind() == Procfs::Kind::kOurs ? "self" : "1";
  struct stat space {};
  if (procfs.kind() != Procfs::Kind::kStandIn &&
      stat(fmt::format("{}/{}/ns/pid", procfs.root(), process).c_str(), &space) == 0 &&
      space.st_ino == kHostsPidNamespace) {
    return absl::OkStatus();
  }
  return Invalid("BPF needs the host's own procfs, and {} is not known to be that",
                 Printable(procfs.root()));
}

absl::Status CheckMayUseBpf(const Procfs& procfs) {
  ACCEL_TRY(CheckHasHostsPids(procfs));
  // Any program's id takes CAP_SYS_ADMIN, as the types of a module do.
  if (uint32_t id = 0; bpf_prog_get_next_id(0, &id) != 0 && errno == EPERM) {
    return Invalid("BPF needs root, or CAP_SYS_ADMIN");
  }
  return PathExists("/sys/kernel/btf/vmlinux") ? absl::OkStatus()
                                               : Invalid("the kernel has no BTF, which BPF needs");
}

uint64_t RunningNs(uint64_t running, uint64_t now_ns) {
  const uint64_t count = running % (1 << RUNNING_COUNT_BITS);
  return ((count * RUNNING_SINCE(now_ns / 1000 + 1) - running) >> RUNNING_COUNT_BITS) * 1000;
}

class BpfEvents final : public KernelEvents {
 public:
  explicit BpfEvents(Procfs procfs) : procfs_(std::move(procfs)) {}
  ~BpfEvents() override { ring_buffer__free(bell_); }

  void ListenToDrm() override {
    if (!std::exchange(tried_clients_, true)) Set(clients_, AttachToClients());
    // The first try finds a scheduler that is built into the kernel.
    const bool loaded = ReadKernelText("/sys/module/gpu_sched/initstate") == "live";
    if (hears_work().ok() || std::exchange(scheduler_was_loaded_, loaded) == loaded) return;
    GroupOr work = AttachToWork();
    if (!work.ok() && !loaded && hears_clients().ok()) {
      work = absl::NotFoundError("its driver does not use the kernel's GPU scheduler");
    }
    Set(work_, std::move(work));
  }
  absl::Status hears_clients() const override { return Get(clients_).status(); }
  absl::Status hears_work() const override { return Get(work_).status(); }

  TracedClients ClientsOf(const std::set<dev_t>& nodes) override {
    const GroupOr group = Get(clients_);
    TracedClients traced;
    if (!group.ok()) return traced;
    const std::map<uint64_t, traced_client> all = CopyClients(**group);
    const uint64_t now_ns = ClockNs(CLOCK_MONOTONIC).value_or(0);
    const std::lock_guard lock(owners_mutex_);
    std::erase_if(owners_, [&all](const auto& entry) { return !all.contains(entry.first.first); });
    for (const auto& [id, client] : all) {
      const auto node = std::ranges::find(nodes, client.node, KernelsNumberOf);
      if (node == nodes.end()) continue;
      // The first work may have changed the owner.
      std::shared_ptr<const HostProcess>& owner = owners_[{id, client.has_work}];
      if (!owner) owner = ProcessIn(**group, "owners", &id);
      if (!owner) continue;
      const uint64_t wait_ns = client.running != 0     ? kWaitForRunningNs
                               : client.unfinished > 0 ? kWaitForQueuedNs
                                                       : 0;
      traced[id] = {.owner = owner,
                    .node = *node,
                    .seen_opened = client.seen_opened != 0,
                    .has_work = client.has_work != 0,
                    .closed = client.closed != 0,
                    .spent = client.closed != 0 && now_ns >= client.used_ns + wait_ns,
                    .pid = static_cast<pid_t>(client.pid),
                    .thread = static_cast<pid_t>(client.thread),
                    .fd = client.fd,
                    .opened_at_ns = client.opened_ns,
                    .used_at_ns = client.used_ns,
                    .done_ns = client.done_ns,
                    .serial_ns = client.serial_ns,
                    .running_ns = RunningNs(client.running, now_ns)};
    }
    return traced;
  }

  void Forget(uint64_t client_id) override {
    const GroupOr group = Get(clients_);
    bpf_test_run_opts run{.sz = sizeof run, .ctx_in = &client_id, .ctx_size_in = sizeof client_id};
    if (group.ok()) bpf_prog_test_run_opts((*group)->ProgramFd("client_forget"), &run);
  }

  uint64_t LostOf(const std::set<dev_t>& nodes) const override {
    const GroupOr clients = Get(clients_), work = Get(work_);
    if (!clients.ok()) return 0;
    const uint64_t crowdings = CountIn(**clients, COUNT_OF_CROWDINGS);
    uint64_t lost =
        (*clients)->CountSkipped(crowdings) + (work.ok() ? (*work)->CountSkipped(crowdings) : 0);
    for (const dev_t node : nodes) lost += CountIn(**clients, KernelsNumberOf(node));
    return lost;
  }

  int bell() const override { return bell_ != nullptr ? ring_buffer__epoll_fd(bell_) : -1; }
  void SilenceBell() override {
    rings_left_ = 1024;
    ring_buffer__consume(bell_);
  }

  void ListenToNvidia() override {
    if (!std::exchange(tried_nvidia_, true)) Set(nvidia_, AttachToNvidia());
  }
  absl::Status hears_nvidia() const override { return Get(nvidia_).status(); }

  uint64_t NvidiaOpens() const override {
    const GroupOr group = Get(nvidia_);
    return group.ok() ? CountIn(**group, COUNT_OF_NVIDIA_OPENS) : 0;
  }

  std::shared_ptr<const HostProcess> NvidiaOpener(pid_t pid) const override {
    const GroupOr group = Get(nvidia_);
    return group.ok() ? ProcessIn(**group, "nvidia_openers", &pid) : nullptr;
  }

 private:
  GroupOr Get(const GroupOr& group) const {
    const std::lock_guard lock(groups_mutex_);
    return group;
  }
  void Set(GroupOr& group, GroupOr value) {
    const std::lock_guard lock(groups_mutex_);
    group = std::move(value);
  }

  absl::StatusOr<std::shared_ptr<ProgramGroup>> Load(std::string_view prefix,
                                                     std::string_view least_linux,
                                                     const ProgramGroup* maps_of = nullptr) const {
    ACCEL_TRY(CheckMayUseBpf(procfs_));
    const pid_t self =
        ParseInteger<pid_t>(LastComponent(ResolvedPath(procfs_.root() + "/self"))).value_or(0);
    auto group = ProgramGroup::Load(prefix, self, maps_of);
    if (group.ok()) return *std::move(group);
    return Invalid("{}; they need Linux {}, with fentry and the BTF of its modules",
                   Message(group.status()), least_linux);
  }

  GroupOr AttachToClients() {
    ACCEL_ASSIGN(std::shared_ptr<ProgramGroup> group, Load("client_", "6.5"));
    // Ends come first, so that nothing is entered whose end could be missed.
    for (const char* program : {"client_close", "client_return", "client_open", "client_call"}) {
      ACCEL_TRY(group->Attach(program));
    }
    const auto on_ring = [](void* left, void*, size_t) {
      return --*static_cast<int*>(left) > 0 ? 0 : -EAGAIN;
    };
    bell_ = ring_buffer__new(group->MapFd("bell"), on_ring, &rings_left_, nullptr);
    return group;
  }

  GroupOr AttachToWork() const {
    ACCEL_ASSIGN(const auto clients, Get(clients_));
    ACCEL_ASSIGN(std::shared_ptr<ProgramGroup> group, Load("work_", "6.5", clients.get()));
    ACCEL_TRY(group->Attach("work_done", {"drm_sched_job_done", "drm_sched_process_job"}));
    ACCEL_TRY(group->Attach("work_run", {"drm_sched_job_run", "drm_run_job"}));
    ACCEL_TRY(group->Attach("work_queue", {"drm_sched_job_queue", "drm_sched_job"}));
    return group;
  }

  GroupOr AttachToNvidia() const {
    ACCEL_ASSIGN(std::shared_ptr<ProgramGroup> group, Load("nvidia_", "6.1"));
    ACCEL_TRY(group->Attach("nvidia_open"));
    return group;
  }

  static std::map<uint64_t, traced_client> CopyClients(const ProgramGroup& group) {
    std::map<uint64_t, traced_client> all;
    std::array<uint64_t, 256> ids{};
    std::array<traced_client, ids.size()> clients{};
    uint32_t bucket = 0;
    for (int error = 0; error == 0;) {
      auto count = static_cast<uint32_t>(ids.size());
      error = bpf_map_lookup_batch(group.MapFd("clients"), &bucket, &bucket, ids.data(),
                                   clients.data(), &count, nullptr);
      // The last batch comes with ENOENT.
      for (uint32_t i = 0; (error == 0 || error == -ENOENT) && i < count; ++i)
        all[ids[i]] = clients[i];
    }
    return all;
  }

  static uint64_t CountIn(const ProgramGroup& group, uint32_t key) {
    uint64_t count = 0;
    return bpf_map_lookup_elem(group.MapFd("counts"), &key, &count) == 0 ? count : 0;
  }

  std::shared_ptr<const HostProcess> ProcessIn(const ProgramGroup& group, const char* map,
                                               const void* key) const {
    traced_process traced{};
    if (bpf_map_lookup_elem(group.MapFd(map), key, &traced) != 0 || traced.pid == 0) return nullptr;
    const std::string path(traced.cgroup,
                           std::min<size_t>(traced.cgroup_bytes, sizeof traced.cgroup));
    const uint64_t ns_per_tick = 1'000'000'000 / static_cast<uint64_t>(sysconf(_SC_CLK_TCK));
    HostProcess process = procfs_.Describe(
        static_cast<pid_t>(traced.pid), traced.start_ns / ns_per_tick, traced.uid, "0::" + path,
        {traced.command, strnlen(traced.command, sizeof traced.command)});
    process.ancestors.assign(traced.ancestors, std::ranges::find(traced.ancestors, 0));
    process.ancestors_read_at = Clock::time_point(std::chrono::nanoseconds(traced.seen_ns));
    return std::make_shared<const HostProcess>(std::move(process));
  }

  const Procfs procfs_;

  // Each kind's finder has a thread of its own, and only that uses its flags.
  bool tried_clients_ = false, tried_nvidia_ = false;
  std::optional<bool> scheduler_was_loaded_;

  mutable std::mutex groups_mutex_;
  GroupOr clients_ = absl::UnavailableError("no device has been found yet"), work_ = clients_,
          nvidia_ = clients_;

  std::mutex owners_mutex_;
  // By the client's id, and whether it has work.
  std::map<std::pair<uint64_t, bool>, std::shared_ptr<const HostProcess>> owners_;

  std::atomic<ring_buffer*> bell_ = nullptr;
  int rings_left_ = 0;  // Others may ring faster than the loop can silence them.
};

}  // namespace

std::shared_ptr<KernelEvents> MakeBpfEvents(const Procfs& procfs) {
  return std::make_shared<BpfEvents>(procfs);
}

}  // namespace accelstat
