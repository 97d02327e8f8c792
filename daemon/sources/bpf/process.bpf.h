// Who the running process is, by the same rules as driver/host/procfs.cc.
#pragma once

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "daemon/sources/bpf/kernel_types.h"
#include "daemon/sources/bpf/maps.h"

#define MOST_USER_NAMESPACES 33
#define MOST_CGROUP_LEVELS 32

// The real uid, or in a rootless container that of the user who made it.
static __always_inline __u32 billed_uid(struct task_struct* task) {
  const __u32 uid = BPF_CORE_READ(task, real_cred, uid.val);
  struct user_namespace* space = BPF_CORE_READ(task, real_cred, user_ns);
  for (int i = 0; i < MOST_USER_NAMESPACES && BPF_CORE_READ(space, level) > 1; ++i) {
    space = BPF_CORE_READ(space, parent);
  }
  const __u32 maker = BPF_CORE_READ(space, owner.val);
  return uid != 0 && maker != 0 ? maker : uid;
}

static __always_inline void* pointer_at(const void* pointers, __u64 index) {
  void* pointer = NULL;
  bpf_probe_read_kernel(&pointer, sizeof(pointer), (void* const*)pointers + index);
  return pointer;
}

// With cgroups v1, schedulers and containers have their jobs in the freezer's hierarchy.
static __always_inline struct cgroup* cgroup_of(struct task_struct* task) {
  struct css_set* set = BPF_CORE_READ(task, cgroups);
  if (bpf_core_enum_value_exists(enum cgroup_subsys_id, freezer_cgrp_id)) {
    struct cgroup_subsys_state* freezer =
        pointer_at(&set->subsys, bpf_core_enum_value(enum cgroup_subsys_id, freezer_cgrp_id));
    if (BPF_CORE_READ(freezer, cgroup, level) > 0) return BPF_CORE_READ(freezer, cgroup);
  }
  return BPF_CORE_READ(set, dfl_cgrp);
}

static __always_inline void copy_cgroup_path(struct cgroup* cgroup, struct traced_process* out) {
  // As a variable, the length would have the verifier try each of its values.
  volatile __u32* length = &out->cgroup_bytes;
  *length = 0;
  const int levels = BPF_CORE_READ(cgroup, level);
  for (int level = 1; level <= MOST_CGROUP_LEVELS && level <= levels; ++level) {
    const __u64 at = *length;
    if (at >= CGROUP_PATH_BYTES) return;
    struct cgroup* outer = pointer_at(&cgroup->ancestors, level);
    out->cgroup[at] = '/';
    const long bytes = bpf_probe_read_kernel_str(&out->cgroup[at + 1], CGROUP_NAME_BYTES,
                                                 BPF_CORE_READ(outer, kn, name));
    if (bytes <= 0) return;
    *length = at + bytes;
  }
}

static __always_inline void describe(struct task_struct* task, struct traced_process* out) {
  out->seen_ns = bpf_ktime_get_ns();
  out->uid = billed_uid(task);
  copy_cgroup_path(cgroup_of(task), out);
  struct task_struct* process = BPF_CORE_READ(task, group_leader);
  out->pid = BPF_CORE_READ(process, tgid);
  out->start_ns = BPF_CORE_READ(process, start_boottime);
  BPF_CORE_READ_STR_INTO(&out->command, process, comm);
  // The chain ends in the idle task, which has pid 0.
  for (int i = 0; i < MOST_ANCESTORS; ++i) {
    process = BPF_CORE_READ(process, real_parent);
    out->ancestors[i] = BPF_CORE_READ(process, tgid);
    if (out->ancestors[i] == 0) return;
  }
}

// The descriptor that the running system call was given for `file`, or -1.
static __always_inline int descriptor_of(struct task_struct* task, struct file* file) {
  struct pt_regs___any* registers = (void*)bpf_task_pt_regs(task);
  struct fdtable* table = BPF_CORE_READ(task, files, fdt);
#define TRY_REGISTER(name)                                                                        \
  if (bpf_core_field_exists(registers->name)) {                                                   \
    const __u32 fd = BPF_CORE_READ(registers, name);                                              \
    if (fd < BPF_CORE_READ(table, max_fds) && pointer_at(BPF_CORE_READ(table, fd), fd) == file) { \
      return fd;                                                                                  \
    }                                                                                             \
  }
  TRY_REGISTER(di)
  TRY_REGISTER(bx)
  TRY_REGISTER(orig_x0)
  TRY_REGISTER(orig_a0)
  TRY_REGISTER(orig_gpr3)
  return -1;
}
