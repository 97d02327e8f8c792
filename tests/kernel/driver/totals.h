// SPDX-License-Identifier: MIT OR GPL-2.0
// The truth that bills are compared with.
//   /proc/testgpu/totals    lines of DEVICE OPENER_UID SUBMITTER_UID NANOSECONDS
//   /proc/testgpu/pending   how many commands are on the rings, and so not yet in the totals
#pragma once

#include <linux/types.h>

int totals_init(void);
void totals_begin(void);
// `device` must outlive the module, and is compared by its address.
void totals_finish(const char* device, uid_t opener, uid_t submitter, u64 time_ns);
