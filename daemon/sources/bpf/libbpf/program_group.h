// One group of the programs of clients.bpf.c, loaded and attached.
#pragma once

#include <bpf/libbpf.h>

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "proto/base/status.h"

namespace accelstat {

class ProgramGroup {
 public:
  // Loads the programs whose names start with `prefix`. They use the maps of `maps_of` if that is
  // given, and else new ones.
  static absl::StatusOr<std::unique_ptr<ProgramGroup>> Load(std::string_view prefix,
                                                            pid_t daemon_pid,
                                                            const ProgramGroup* maps_of);
  ProgramGroup(const ProgramGroup&) = delete;
  ~ProgramGroup();

  // Attaches each copy of a program to the first of these tracepoints that the kernel has, or with
  // none, to the place that its section names.
  absl::Status Attach(std::string_view name, std::initializer_list<const char*> tracepoints = {});

  int MapFd(const char* name) const { return bpf_object__find_map_fd_by_name(object_, name); }
  int ProgramFd(const char* name) const {
    return bpf_program__fd(bpf_object__find_program_by_name(object_, name));
  }
  // At most how many events the kernel has kept from all copies of a program. It has kept none
  // while `crowdings` has stood still.
  uint64_t CountSkipped(uint64_t crowdings) const;

 private:
  explicit ProgramGroup(bpf_object* object) : object_(object) {}

  bpf_object* object_;
  std::vector<bpf_link*> links_;
  mutable std::mutex mutex_;
  // For each event, how often the kernel had skipped each copy at the last count.
  mutable std::vector<std::map<bpf_program*, uint64_t>> misses_;
  mutable uint64_t skipped_ = 0, crowdings_ = 0;
};

}  // namespace accelstat
