// SPDX-License-Identifier: MIT OR GPL-2.0
#include "ring.h"

#include <linux/cred.h>
#include <linux/slab.h>
#include <linux/version.h>

#include "totals.h"

struct command {
  struct dma_fence fence;  // First, since dma_fence_free frees this address.
  spinlock_t fence_lock;
  struct list_head link;
  struct account* account;
  uid_t submitter;
  u64 length_us;
};

static uid_t caller_uid(void) { return from_kuid(&init_user_ns, current_uid()); }

struct account* account_create(void) {
  struct account* account = kzalloc(sizeof(*account), GFP_KERNEL);
  if (!account) return NULL;
  kref_init(&account->references);
  account->opener = caller_uid();
  return account;
}

static void account_free(struct kref* references) {
  kfree(container_of(references, struct account, references));
}

void account_put(struct account* account) { kref_put(&account->references, account_free); }

static const char* command_name(struct dma_fence* fence) { return KBUILD_MODNAME; }

static void command_free(struct dma_fence* fence) {
  account_put(container_of(fence, struct command, fence)->account);
  dma_fence_free(fence);
}

static const struct dma_fence_ops command_ops = {
    .get_driver_name = command_name, .get_timeline_name = command_name, .release = command_free};

static struct command* running(struct ring* ring) {
  return list_first_entry_or_null(&ring->commands, struct command, link);
}

static void start_first(struct ring* ring, ktime_t now) {
  ring->running_since = now;
  hrtimer_start(&ring->timer, ktime_add_us(now, running(ring)->length_us), HRTIMER_MODE_ABS);
}

// A timer fires late, so a command's true time is by the clock and not what was asked for.
static enum hrtimer_restart finish_first(struct hrtimer* timer) {
  struct ring* ring = container_of(timer, struct ring, timer);
  spin_lock(&ring->lock);
  struct command* command = running(ring);
  const ktime_t now = ktime_get();
  const u64 time_ns = ktime_to_ns(ktime_sub(now, ring->running_since));
  command->account->finished_ns += time_ns;
  list_del(&command->link);
  if (running(ring)) start_first(ring, now);
  spin_unlock(&ring->lock);

  totals_finish(ring->name, command->account->opener, command->submitter, time_ns);
  dma_fence_signal(&command->fence);
  dma_fence_put(&command->fence);
  return HRTIMER_NORESTART;
}

void ring_init(struct ring* ring, const char* name) {
  ring->name = name;
  spin_lock_init(&ring->lock);
  INIT_LIST_HEAD(&ring->commands);
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
  hrtimer_init(&ring->timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
  ring->timer.function = finish_first;
#else
  hrtimer_setup(&ring->timer, finish_first, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
#endif
}

struct dma_fence* command_create(struct account* account, u64 length_us) {
  struct command* command = kzalloc(sizeof(*command), GFP_KERNEL);
  if (!command) return NULL;
  spin_lock_init(&command->fence_lock);
  dma_fence_init(&command->fence, &command_ops, &command->fence_lock, dma_fence_context_alloc(1),
                 1);
  kref_get(&account->references);
  command->account = account;
  command->submitter = caller_uid();
  command->length_us = length_us;
  return &command->fence;
}

void ring_push(struct ring* ring, struct dma_fence* fence) {
  struct command* command = container_of(dma_fence_get(fence), struct command, fence);
  totals_begin();
  guard(spinlock_irqsave)(&ring->lock);
  list_add_tail(&command->link, &ring->commands);
  if (running(ring) == command) start_first(ring, ktime_get());
}

u64 ring_time_ns(struct ring* ring, const struct account* account, bool with_running) {
  guard(spinlock_irqsave)(&ring->lock);
  if (!with_running || !running(ring) || running(ring)->account != account) {
    return account->finished_ns;
  }
  return account->finished_ns + ktime_to_ns(ktime_sub(ktime_get(), ring->running_since));
}
