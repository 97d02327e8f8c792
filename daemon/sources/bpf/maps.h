// The values of the maps that clients.bpf.c fills and the daemon reads. All times are of
// CLOCK_MONOTONIC.
#pragma once

#include <linux/types.h>

// A uid's clients and its work on the rings count together. Past this, only that uid loses events.
#define ROOM_OF_UID 8192
#define MOST_CLIENTS 65536

#define MOST_ANCESTORS 32
// A path is cut after the name that crosses this. A job is decided by the outermost names.
#define CGROUP_PATH_BYTES 512
#define CGROUP_NAME_BYTES 256

// A process as it was at one moment. Its cgroup may be removed as soon as it has ended.
struct traced_process {
  __u64 seen_ns;
  __u64 start_ns;  // Of CLOCK_BOOTTIME.
  __u32 pid;
  __u32 uid;                        // The one that is billed.
  __u32 ancestors[MOST_ANCESTORS];  // The parent is first, and 0 ends the list.
  char command[16];
  __u32 cgroup_bytes;
  char cgroup[CGROUP_PATH_BYTES + CGROUP_NAME_BYTES + 4];
};

// One piece of work that is handed to a ring at `us` adds this to its client's `running`. So one
// atomic word has both how many pieces run, and the sum of their starts.
#define RUNNING_COUNT_BITS 16
#define RUNNING_SINCE(us) ((__u64)(us) << RUNNING_COUNT_BITS | 1)

struct traced_client {
  // A piece that ends is added to `done_ns` before it leaves `running`. The daemon copies them in
  // the other order, so it never misses a piece in both.
  __u64 running;
  __u64 done_ns;
  __u64 serial_ns;
  __s64 unfinished;   // Pieces that are queued or running. One that is cancelled stays in it.
  __u64 last_queued;  // The stamp of that piece.
  __u64 opened_ns;
  __u64 used_ns;   // Its last ioctl, end of work or close.
  __u32 node;      // The kernel's dev_t.
  __u32 room_uid;  // Whose room it takes.
  __u32 pid, thread;
  __s32 fd;
  __u8 seen_opened, has_work, closed;
};

// The keys of `counts` are nodes, which count their lost events, and these.
#define COUNT_OF_NVIDIA_OPENS 0
#define COUNT_OF_CROWDINGS 1
