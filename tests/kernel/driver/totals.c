// SPDX-License-Identifier: MIT OR GPL-2.0
#include "totals.h"

#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/spinlock.h>

static struct total {
  const char* device;  // NULL in a row that is free.
  uid_t opener, submitter;
  u64 time_ns;
} totals[1024];
static DEFINE_SPINLOCK(totals_lock);
static atomic_t pending;

void totals_begin(void) { atomic_inc(&pending); }

void totals_finish(const char* device, uid_t opener, uid_t submitter, u64 time_ns) {
  guard(spinlock_irqsave)(&totals_lock);
  for (struct total* row = totals; row < totals + ARRAY_SIZE(totals); ++row) {
    if (!row->device) *row = (struct total){device, opener, submitter};
    if (row->device != device || row->opener != opener || row->submitter != submitter) continue;
    row->time_ns += time_ns;
    atomic_dec(&pending);
    return;
  }
  WARN_ONCE(true, "no room for another total");
}

static int show_totals(struct seq_file* out, void* unused) {
  guard(spinlock_irqsave)(&totals_lock);
  for (struct total* row = totals; row < totals + ARRAY_SIZE(totals) && row->device; ++row) {
    seq_printf(out, "%s %u %u %llu\n", row->device, row->opener, row->submitter, row->time_ns);
  }
  return 0;
}

static int show_pending(struct seq_file* out, void* unused) {
  seq_printf(out, "%d\n", atomic_read(&pending));
  return 0;
}

int totals_init(void) {
  struct proc_dir_entry* folder = proc_mkdir(KBUILD_MODNAME, NULL);
  if (!folder || !proc_create_single("totals", 0444, folder, show_totals)) return -ENOMEM;
  return proc_create_single("pending", 0444, folder, show_pending) ? 0 : -ENOMEM;
}
