#include "tools/accelctl/snoop/snooper.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <tuple>

#include "proto/base/text.h"

// The skeleton uses C's name for bool, which standard C++ lacks.
#ifndef _Bool
#define _Bool bool
#endif
#include <snoop.skel.h>

namespace accelstat {
namespace {

// libbpf's warnings, kept to be shown only if a step fails.
std::string libbpf_log;

int KeepWarning(libbpf_print_level level, const char* format, va_list arguments) {
  if (level != LIBBPF_WARN) return 0;
  const int error = errno;
  char text[4096];
  std::vsnprintf(text, sizeof(text), format, arguments);
  for (const std::string_view line : Split(Trim(text), '\n')) {
    libbpf_log += "\n  " + Printable(line);
  }
  errno = error;
  return 0;
}

absl::Status StepFailed(std::string_view step, int error) {
  return Error(absl::ErrnoToStatusCode(error), "cannot {}: {}{}", step, std::strerror(error),
               libbpf_log);
}

bool HasCapability(int capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
  return syscall(SYS_capget, &header, sets) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & (1u << capability % 32)) != 0;
}

absl::Status Lacks(std::string_view step, std::string_view capabilities) {
  return Error(absl::StatusCode::kPermissionDenied,
               "cannot {}: this process lacks {}; run it as root", step, capabilities);
}

// CAP_SYS_ADMIN stands for both of the others.
absl::Status CheckMayLoad() {
  if (HasCapability(CAP_SYS_ADMIN)) return absl::OkStatus();
  std::vector<std::string_view> missing;
  if (!HasCapability(CAP_BPF)) missing.emplace_back("CAP_BPF");
  if (!HasCapability(CAP_PERFMON)) missing.emplace_back("CAP_PERFMON");
  if (missing.empty()) return absl::OkStatus();
  return Lacks("load the BPF program", fmt::format("{}", fmt::join(missing, " and ")));
}

absl::Status CheckMayRead(const std::string& program) {
  if (faccessat(AT_FDCWD, program.c_str(), R_OK, AT_EACCESS) == 0) return absl::OkStatus();
  const int error = errno;
  const std::string step = "read the daemon's program, " + program;
  if (error == EACCES && !HasCapability(CAP_SYS_PTRACE)) return Lacks(step, "CAP_SYS_PTRACE");
  return StepFailed(step, error);
}

}  // namespace

Snooper::~Snooper() {
  ring_buffer__free(ring_);
  snoop_bpf__destroy(skeleton_);
}

absl::Status Snooper::Load(std::optional<uint32_t> only_uid) {
  ACCEL_TRY(CheckMayLoad());
  libbpf_set_print(KeepWarning);
  skeleton_ = snoop_bpf__open();
  if (skeleton_ == nullptr) return StepFailed("open the BPF program", errno);
  skeleton_->rodata->only_uid = only_uid.value_or(SNOOP_NO_UID);
  skeleton_->rodata->streaming = on_event_ != nullptr;
  const auto& programs = skeleton_->progs;
  for (bpf_program* instant : {programs.on_buffer_accepted, programs.on_buffer_rejected,
                               programs.on_allocate, programs.on_free}) {
    bpf_program__set_autoload(instant, on_event_ != nullptr);
  }
  if (const int error = snoop_bpf__load(skeleton_)) {
    return StepFailed("load the BPF program", -error);
  }
  const auto on_sample = [](void* context, void* data, size_t) {
    Snooper& self = *static_cast<Snooper*>(context);
    self.on_event_(*static_cast<const snoop_event*>(data));
    return --self.left_in_batch_ > 0 ? 0 : -EAGAIN;
  };
  ring_ = ring_buffer__new(events_fd(), on_sample, this, nullptr);
  return ring_ != nullptr ? absl::OkStatus() : StepFailed("map the BPF ring buffer", errno);
}

absl::Status Snooper::Attach(pid_t daemon, std::optional<uint32_t> only_uid) {
  ACCEL_TRY(Load(only_uid));
  // This is the running program even after an upgrade, or in another mount namespace.
  const std::string path = fmt::format("/proc/{}/exe", daemon);
  ACCEL_TRY(CheckMayRead(path));
  const bpf_object_skeleton& all = *skeleton_->skeleton;
  for (const bpf_prog_skeleton& each : std::span(all.progs, static_cast<size_t>(all.prog_cnt))) {
    if (!bpf_program__autoload(*each.prog)) continue;
    const char* probe = each.name + std::strlen("on_");
    *each.link =
        bpf_program__attach_usdt(*each.prog, daemon, path.c_str(), "accelstat", probe, nullptr);
    if (*each.link != nullptr) continue;
    const int error = errno;
    const std::string step = fmt::format("attach to accelstat:{} in process {}", probe, daemon);
    // Some kernels take CAP_PERFMON for a uprobe, and others only this.
    if ((error == EACCES || error == EPERM) && !HasCapability(CAP_SYS_ADMIN)) {
      return Lacks(step, "CAP_SYS_ADMIN");
    }
    return StepFailed(step, error);
  }
  skeleton_->bss->listening = true;
  return absl::OkStatus();
}

void Snooper::Detach() {
  skeleton_->bss->listening = false;
  snoop_bpf__detach(skeleton_);
}

int Snooper::events_fd() const { return bpf_map__fd(skeleton_->maps.events); }

bool Snooper::Deliver() {
  left_in_batch_ = 1024;
  return ring_buffer__consume(ring_) == -EAGAIN;
}

absl::StatusOr<std::vector<Latencies>> Snooper::Histograms() const {
  const int map = bpf_map__fd(skeleton_->maps.histograms);
  std::vector<Latencies> all;
  Latencies next{};
  while (bpf_map_get_next_key(map, all.empty() ? nullptr : &all.back().key, &next.key) == 0 &&
         bpf_map_lookup_elem(map, &next.key, &next.histogram) == 0) {
    all.push_back(next);
  }
  if (errno != ENOENT) return SystemError("cannot read the histograms");
  std::sort(all.begin(), all.end(), [](const Latencies& a, const Latencies& b) {
    return std::tie(a.key.kind, a.key.uid) < std::tie(b.key.kind, b.key.uid);
  });
  return all;
}

SnoopDrops Snooper::drops() const {
  return {skeleton_->bss->dropped_by_maps, skeleton_->bss->dropped_events};
}

}  // namespace accelstat
