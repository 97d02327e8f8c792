// SPDX-License-Identifier: MIT OR GPL-2.0
// The pretended hardware: a ring that runs its commands one after another, by a timer.
#pragma once

#include <linux/dma-fence.h>
#include <linux/hrtimer.h>
#include <linux/kref.h>

// One client's time. A command keeps it alive, since a command may outlive its client.
struct account {
  struct kref references;
  uid_t opener;
  u64 finished_ns;  // Under the ring's lock.
};

struct ring {
  const char* name;
  spinlock_t lock;
  struct list_head commands;  // The first one is running.
  ktime_t running_since;
  struct hrtimer timer;
};

// An account whose opener is the calling process, or NULL.
struct account* account_create(void);
void account_put(struct account* account);

void ring_init(struct ring* ring, const char* name);
// Makes a command for the calling process, or NULL. Its fence stands for it, and signals its end.
struct dma_fence* command_create(struct account* account, u64 length_us);
void ring_push(struct ring* ring, struct dma_fence* command);
u64 ring_time_ns(struct ring* ring, const struct account* account, bool with_running);
