// SPDX-License-Identifier: MIT OR GPL-2.0
// A DRM driver with no hardware, and a device for each way in which real drivers tell their time.
// It is only for a guest that is thrown away: it cannot be unloaded, and a failed load stays half
// done.
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_ioctl.h>
#include <drm/drm_print.h>
#include <drm/gpu_scheduler.h>
#include <linux/mod_devicetable.h>
#include <linux/module.h>
#include <linux/platform_device.h>

#include "ioctls.h"
#include "ring.h"
#include "totals.h"

enum variant { FDINFO_FINISHED, FDINFO_RUNNING, NO_FDINFO, NO_CLIENT_ID, NO_SCHEDULER };

static const struct platform_device_id variants[] = {
    {"fdinfo-finished", .driver_data = FDINFO_FINISHED},  // Counts a job once it has ended.
    {"fdinfo-running", .driver_data = FDINFO_RUNNING},    // Also the running part, as amdgpu does.
    {"no-fdinfo", .driver_data = NO_FDINFO},              // As ethosu and rocket.
    {"no-client-id", .driver_data = NO_CLIENT_ID},        // Its jobs do not name their client.
    {"no-scheduler", .driver_data = NO_SCHEDULER},        // As i915.
    {}};

struct gpu {
  struct drm_device drm;
  enum variant variant;
  struct ring ring;
  struct drm_gpu_scheduler scheduler;
};

struct client {
  struct account* account;
  struct drm_sched_entity entity;
  struct mutex lock;  // Keeps jobs in the order of their fences, and guards `last`.
  struct dma_fence* last;
};

struct job {
  struct drm_sched_job base;
  struct dma_fence* command;
};

static struct gpu* gpu_of(struct drm_device* drm) { return container_of(drm, struct gpu, drm); }

static struct dma_fence* run_job(struct drm_sched_job* base) {
  struct dma_fence* command = container_of(base, struct job, base)->command;
  ring_push(&container_of(base->sched, struct gpu, scheduler)->ring, command);
  return dma_fence_get(command);
}

static void free_job(struct drm_sched_job* base) {
  struct job* job = container_of(base, struct job, base);
  drm_sched_job_cleanup(base);
  dma_fence_put(job->command);
  kfree(job);
}

static const struct drm_sched_backend_ops scheduler_ops = {.run_job = run_job,
                                                           .free_job = free_job};

// Gives the fence of the job's end, or NULL.
static struct dma_fence* queue_job(struct gpu* gpu, struct drm_file* file,
                                   struct dma_fence* command) {
  struct client* client = file->driver_priv;
  const u64 client_id = gpu->variant == NO_CLIENT_ID ? 0 : file->client_id;
  struct job* job = kzalloc(sizeof(*job), GFP_KERNEL);
  if (!job || drm_sched_job_init(&job->base, &client->entity, 1, client, client_id)) {
    kfree(job);
    return NULL;
  }
  job->command = dma_fence_get(command);
  drm_sched_job_arm(&job->base);
  struct dma_fence* end = dma_fence_get(&job->base.s_fence->finished);
  drm_sched_entity_push_job(&job->base);
  return end;
}

static int submit(struct drm_device* drm, void* length_us, struct drm_file* file) {
  struct gpu* gpu = gpu_of(drm);
  struct client* client = file->driver_priv;
  struct dma_fence* command = command_create(client->account, *(u64*)length_us);
  if (!command) return -ENOMEM;
  guard(mutex)(&client->lock);
  dma_fence_put(client->last);
  if (gpu->variant == NO_SCHEDULER) {
    ring_push(&gpu->ring, command);
    client->last = command;
    return 0;
  }
  client->last = queue_job(gpu, file, command);
  dma_fence_put(command);
  return client->last ? 0 : -ENOMEM;
}

static int wait_for_last(struct drm_device* drm, void* unused, struct drm_file* file) {
  struct client* client = file->driver_priv;
  mutex_lock(&client->lock);
  struct dma_fence* last = dma_fence_get(client->last);
  mutex_unlock(&client->lock);
  const int error = last ? dma_fence_wait(last, true) : 0;
  dma_fence_put(last);
  return error;
}

static int open_client(struct drm_device* drm, struct drm_file* file) {
  struct drm_gpu_scheduler* scheduler = &gpu_of(drm)->scheduler;
  struct client* client = kzalloc(sizeof(*client), GFP_KERNEL);
  if (client) client->account = account_create();
  if (!client || !client->account) {
    kfree(client);
    return -ENOMEM;
  }
  mutex_init(&client->lock);
  file->driver_priv = client;
  if (gpu_of(drm)->variant == NO_SCHEDULER) return 0;
  return drm_sched_entity_init(&client->entity, DRM_SCHED_PRIORITY_NORMAL, &scheduler, 1, NULL);
}

// Jobs that are already on the ring run on.
static void close_client(struct drm_device* drm, struct drm_file* file) {
  struct client* client = file->driver_priv;
  if (gpu_of(drm)->variant != NO_SCHEDULER) drm_sched_entity_destroy(&client->entity);
  dma_fence_put(client->last);
  account_put(client->account);
  kfree(client);
}

static void show_time(struct drm_printer* out, struct drm_file* file) {
  struct gpu* gpu = gpu_of(file->minor->dev);
  struct client* client = file->driver_priv;
  drm_printf(out, "drm-engine-compute:\t%llu ns\n",
             ring_time_ns(&gpu->ring, client->account, gpu->variant == FDINFO_RUNNING));
}

static void show_fdinfo(struct seq_file* out, struct file* opened) {
  struct drm_file* file = opened->private_data;
  if (gpu_of(file->minor->dev)->variant != NO_FDINFO) drm_show_fdinfo(out, opened);
}

static const struct drm_ioctl_desc ioctls[] = {
    {.cmd = TESTGPU_SUBMIT, .flags = DRM_RENDER_ALLOW, .func = submit, .name = "submit"},
    {.cmd = TESTGPU_WAIT, .flags = DRM_RENDER_ALLOW, .func = wait_for_last, .name = "wait"}};

static const struct file_operations node_ops = {.owner = THIS_MODULE,
                                                .fop_flags = FOP_UNSIGNED_OFFSET,
                                                .open = drm_open,
                                                .release = drm_release,
                                                .unlocked_ioctl = drm_ioctl,
                                                .show_fdinfo = show_fdinfo};

static const struct drm_driver drm_driver = {.name = KBUILD_MODNAME,
                                             .desc = "A timer that pretends to be a GPU",
                                             .driver_features = DRIVER_RENDER,
                                             .fops = &node_ops,
                                             .ioctls = ioctls,
                                             .num_ioctls = ARRAY_SIZE(ioctls),
                                             .open = open_client,
                                             .postclose = close_client,
                                             .show_fdinfo = show_time};

static int probe(struct platform_device* device) {
  const struct platform_device_id* variant = platform_get_device_id(device);
  struct gpu* gpu = devm_drm_dev_alloc(&device->dev, &drm_driver, struct gpu, drm);
  if (IS_ERR(gpu)) return PTR_ERR(gpu);
  gpu->variant = variant->driver_data;
  ring_init(&gpu->ring, variant->name);
  // Two jobs may be on the ring, as with amdgpu. So a job that was handed over may not be running.
  const struct drm_sched_init_args args = {.ops = &scheduler_ops,
                                           .num_rqs = DRM_SCHED_PRIORITY_COUNT,
                                           .credit_limit = 2,
                                           .timeout = MAX_SCHEDULE_TIMEOUT,
                                           .name = "compute",
                                           .dev = &device->dev};
  const int error = gpu->variant == NO_SCHEDULER ? 0 : drm_sched_init(&gpu->scheduler, &args);
  return error ?: drm_dev_register(&gpu->drm, 0);
}

static struct platform_driver platform_driver = {
    .driver.name = KBUILD_MODNAME, .id_table = variants, .probe = probe};

// A stand-in for /dev/nvidia0, which can only be opened.
enum { NVIDIA_MAJOR = 195 };
static const struct file_operations nvidia_ops = {.owner = THIS_MODULE, .open = nonseekable_open};

static int __init load(void) {
  int error = totals_init();
  if (!error) error = register_chrdev(NVIDIA_MAJOR, "nvidia", &nvidia_ops);
  if (!error) error = platform_driver_register(&platform_driver);
  for (const struct platform_device_id* variant = variants; !error && *variant->name; ++variant) {
    error = PTR_ERR_OR_ZERO(
        platform_device_register_simple(variant->name, PLATFORM_DEVID_NONE, NULL, 0));
  }
  return error;
}

module_init(load);
MODULE_DESCRIPTION("Pretended GPUs for the tests of accelstat");
MODULE_LICENSE("Dual MIT/GPL");
