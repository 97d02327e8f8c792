#include "daemon/sources/bpf/libbpf/program_group.h"

#include <bpf/bpf.h>

#include "driver/report/counters.h"

namespace accelstat {
namespace {

alignas(8) constexpr unsigned char kClientsObject[] = {
#include <clients_object.inc>
};

}  // namespace

absl::StatusOr<std::unique_ptr<ProgramGroup>> ProgramGroup::Load(std::string_view prefix,
                                                                 pid_t daemon_pid,
                                                                 const ProgramGroup* maps_of) {
  // libbpf warns of each tracepoint's name that is tried in vain. `status` gives what matters.
  libbpf_set_print(nullptr);
  bpf_object* object = bpf_object__open_mem(kClientsObject, sizeof kClientsObject, nullptr);
  if (object == nullptr) return SystemError("cannot open the BPF programs");
  std::unique_ptr<ProgramGroup> group(new ProgramGroup(object));
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object) {
    bpf_program__set_autoload(program,
                              std::string_view(bpf_program__name(program)).starts_with(prefix));
  }
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, object) {
    if (maps_of == nullptr || bpf_map__is_internal(map)) continue;
    if (bpf_map__reuse_fd(map, maps_of->MapFd(bpf_map__name(map))) != 0) {
      return SystemError("cannot share a BPF map");
    }
  }
  map = bpf_object__find_map_by_name(object, ".rodata.daemon");
  if (bpf_map__set_initial_value(map, &daemon_pid, sizeof daemon_pid) != 0 ||
      bpf_object__load(object) != 0) {
    return SystemError("the kernel refuses the BPF programs");
  }
  return group;
}

ProgramGroup::~ProgramGroup() {
  for (bpf_link* link : links_) bpf_link__destroy(link);
  bpf_object__close(object_);
}

absl::Status ProgramGroup::Attach(std::string_view name,
                                  std::initializer_list<const char*> tracepoints) {
  auto& copies = misses_.emplace_back();
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object_) {
    if (!std::string_view(bpf_program__name(program)).starts_with(name)) continue;
    bpf_link* link = tracepoints.size() == 0 ? bpf_program__attach(program) : nullptr;
    for (const char* tracepoint : tracepoints) {
      if (link == nullptr) link = bpf_program__attach_raw_tracepoint(program, tracepoint);
    }
    if (link == nullptr) return SystemError("cannot attach the BPF program {}", name);
    links_.push_back(link);
    copies[program] = 0;
  }
  return absl::OkStatus();
}

uint64_t ProgramGroup::CountSkipped(uint64_t crowdings) const {
  const std::lock_guard lock(mutex_);
  const bool was_crowded = Raise(crowdings_, crowdings) > 0;
  for (auto& copies : misses_) {
    uint64_t least = UINT64_MAX;
    for (auto& [program, misses] : copies) {
      bpf_prog_info info{};
      uint32_t bytes = sizeof info;
      bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &bytes);
      least = std::min(least, Raise(misses, info.recursion_misses));
    }
    if (was_crowded) skipped_ += least;
  }
  return skipped_;
}

}  // namespace accelstat
