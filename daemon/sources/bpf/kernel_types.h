// The few fields of the kernel's types that clients.bpf.c reads. libbpf finds their places in the
// running kernel by name, so their order here means nothing. None is a driver's own.
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
  __u32 val;
} kuid_t;

struct user_namespace {
  struct user_namespace* parent;
  int level;
  kuid_t owner;
};

struct cred {
  kuid_t uid;
  struct user_namespace* user_ns;
};

struct kernfs_node {
  const char* name;
};

struct cgroup {
  int level;
  struct kernfs_node* kn;
  struct cgroup* ancestors[];
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
};

struct css_set {
  struct cgroup_subsys_state* subsys[1];
  struct cgroup* dfl_cgrp;
};

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};

struct files_struct {
  struct fdtable* fdt;
};

struct task_struct {
  unsigned int flags;
  int pid, tgid;
  struct task_struct *real_parent, *group_leader;
  __u64 start_boottime;
  const struct cred* real_cred;
  char comm[16];
  struct files_struct* files;
  struct css_set* cgroups;
};

// The registers that hold a system call's first argument.
struct pt_regs___any {
  unsigned long di, bx;     // x86, for programs of 64 and of 32 bits.
  unsigned long orig_x0;    // Arm.
  unsigned long orig_a0;    // RISC-V and LoongArch.
  unsigned long orig_gpr3;  // POWER.
};

struct inode {
  __u32 i_rdev;
};

struct file {
  struct inode* f_inode;
  void* private_data;
};

struct drm_file {
  __u64 client_id;  // From Linux 6.5.
};

struct dma_fence {
  __u64 context, seqno;
};

struct drm_sched_fence {
  struct dma_fence scheduled;
  struct drm_gpu_scheduler* sched;
  __u64 drm_client_id;  // From Linux 6.17, and in late versions of 6.12.
};

struct drm_sched_job {
  struct drm_sched_fence* s_fence;
};

#pragma clang attribute pop

enum cgroup_subsys_id { freezer_cgrp_id };

#define PF_KTHREAD 0x00200000
#define MINOR_BITS 20
