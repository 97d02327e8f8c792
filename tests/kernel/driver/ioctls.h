// SPDX-License-Identifier: MIT OR GPL-2.0
// What a program may ask of the test driver. The numbers are the first two of a DRM driver's own.
#pragma once

#include <linux/ioctl.h>
#include <linux/types.h>

// Queues a job of that many microseconds, and returns at once.
#define TESTGPU_SUBMIT _IOW('d', 0x40, __u64)
// Returns when the client's last job has ended.
#define TESTGPU_WAIT _IO('d', 0x41)
