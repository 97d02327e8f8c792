// Follows the clients of GPUs and NPUs, and times their work. It only observes.
//
// The daemon loads the programs in three groups, by the start of their names, since each needs
// another part of the kernel: client_ needs drm, work_ needs gpu_sched, and nvidia_ needs nothing.
// What the scheduler calls a job is here a piece of work, since a job is what a bill lists.

// libbpf's headers need the kernel's types first.
// clang-format off
#include <stdbool.h>
#include <stddef.h>
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>
// clang-format on

#include "daemon/sources/bpf/process.bpf.h"

// The kernel lets only GPL-compatible programs read its memory.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

// Set before loading.
const volatile __u32 daemon_pid SEC(".rodata.daemon") = 0;

#define NVIDIA_MAJOR 195
#define PAUSE_NS 1000000000

#define MAP(name, kind, entries, flags, key_type, value_type) \
  struct {                                                    \
    __uint(type, BPF_MAP_TYPE_##kind);                        \
    __uint(max_entries, entries);                             \
    __uint(map_flags, flags);                                 \
    __type(key, key_type);                                    \
    __type(value, value_type);                                \
  } name SEC(".maps")

// The kernel skips a program while another task is preempted inside it on the same CPU. So each
// event has three copies of its program, and all but the first that runs must find nothing left to
// do.
#define COPY(place, name, copy)                   \
  SEC(place) int name##copy(__u64* arguments) {   \
    __s64* inside = enter_program();              \
    name(arguments);                              \
    if (inside) __sync_fetch_and_add(inside, -1); \
    return 0;                                     \
  }
#define ON_EVENT(place, name)                               \
  static __always_inline void name(const __u64* arguments); \
  COPY(place, name, 0)                                      \
  COPY(place, name, 1)                                      \
  COPY(place, name, 2)                                      \
  static __always_inline void name(const __u64* arguments)

struct ring_end {
  __u64 at_ns;
  __u64 stamp;
};

struct piece {
  __u64 stamp;
  __u64 client_id;
  __u64 start_ns;
  __u64 room_uid;
};

// By client id.
MAP(clients, HASH, MOST_CLIENTS, BPF_F_NO_PREALLOC, __u64, struct traced_client);
MAP(owners, HASH, MOST_CLIENTS, BPF_F_NO_PREALLOC, __u64, struct traced_process);
// The client of the ioctl that a thread is in, or 0.
MAP(calls, TASK_STORAGE, 0, BPF_F_NO_PREALLOC, int, __u64);
// Where fences do not name their client: the first client of each queue, by its fences' context,
// and the client of any other's piece, by its stamp.
MAP(queues, LRU_HASH, 16384, 0, __u64, __u64);
// What is on the rings, by the address of its fence; and when each ring, and each node, last
// finished something.
MAP(pieces, HASH, 2 * ROOM_OF_UID, 0, __u64, struct piece);
MAP(ring_ends, LRU_HASH, 16384, 0, __u64, struct ring_end);
MAP(room_taken, LRU_HASH, 4096, 0, __u32, __s64);
MAP(counts, HASH, 1024, 0, __u32, __s64);
// How many of these programs have begun and not ended.
MAP(programs_inside, PERCPU_ARRAY, 1, 0, __u32, __s64);
// By pid.
MAP(nvidia_openers, LRU_HASH, 4096, 0, __u32, struct traced_process);

// Wakes the daemon. What it says means nothing, so a full buffer loses nothing.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 4096);
} bell SEC(".maps");

// As a value to start from. It is too big for a BPF stack.
static const struct traced_process zeros;

static __always_inline void* find_or_add(void* map, const void* key) {
  void* value = bpf_map_lookup_elem(map, key);
  if (value) return value;
  bpf_map_update_elem(map, key, &zeros, BPF_NOEXIST);
  return bpf_map_lookup_elem(map, key);
}

static __always_inline void add_to(void* map, __u32 key, __s64 amount) {
  __s64* sum = find_or_add(map, &key);
  if (sum) __sync_fetch_and_add(sum, amount);
}

// An event can only have missed all copies of its program after three were under way on one CPU.
static __always_inline __s64* enter_program(void) {
  const __u32 key = 0;
  __s64* inside = bpf_map_lookup_elem(&programs_inside, &key);
  if (!inside) return NULL;
  __sync_fetch_and_add(inside, 1);
  if (*inside >= 3) add_to(&counts, COUNT_OF_CROWDINGS, 1);
  return inside;
}

// Adds an entry of zeros. Null if another thread has just done so, or if there is no room, which
// counts as a loss for the node.
static __always_inline void* add_in_room(void* map, __u64 key, __u32 uid, __u32 node) {
  __s64* taken = find_or_add(&room_taken, &uid);
  if (taken && *taken < ROOM_OF_UID && bpf_map_update_elem(map, &key, &zeros, BPF_NOEXIST) == 0) {
    __sync_fetch_and_add(taken, 1);
    return bpf_map_lookup_elem(map, &key);
  }
  if (!bpf_map_lookup_elem(map, &key)) add_to(&counts, node, 1);
  return NULL;
}

static __always_inline void remove_from_room(void* map, __u64 key, __u32 uid) {
  if (bpf_map_delete_elem(map, &key) == 0) add_to(&room_taken, uid, -1);
}

static __always_inline __u64 id_of(struct drm_file* client) {
  return BPF_CORE_READ(client, client_id);
}

static __always_inline void forget(__u64 id) {
  const struct traced_client* client = bpf_map_lookup_elem(&clients, &id);
  if (!client) return;
  const __u32 uid = client->room_uid;
  bpf_map_delete_elem(&clients, &id);
  remove_from_room(&owners, id, uid);
}

// The owner is entered first, so the daemon never finds a client without one.
static __always_inline void enter(struct file* file, bool seen_opened) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 id = id_of(BPF_CORE_READ(file, private_data));
  if (bpf_map_lookup_elem(&clients, &id)) return;
  const struct traced_client client = {.opened_ns = bpf_ktime_get_ns(),
                                       .node = BPF_CORE_READ(file, f_inode, i_rdev),
                                       .room_uid = billed_uid(task),
                                       .fd = -1,
                                       .seen_opened = seen_opened};
  struct traced_process* owner = add_in_room(&owners, id, client.room_uid, client.node);
  if (!owner) return;
  describe(task, owner);
  if (bpf_map_update_elem(&clients, &id, &client, BPF_ANY) == 0) return;
  add_to(&counts, client.node, 1);
  remove_from_room(&owners, id, client.room_uid);
}

ON_EVENT("fexit/drm_open_helper", client_open) {
  const int error = arguments[2];
  if (error == 0) enter((struct file*)arguments[0], true);
}

// An ioctl tells where the client's fdinfo can be read now, with no search of procfs.
ON_EVENT("fentry/drm_ioctl", client_call) {
  struct file* file = (struct file*)arguments[0];
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 id = id_of(BPF_CORE_READ(file, private_data));
  __u64* call = bpf_task_storage_get(&calls, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (call && *call == id) return;
  if (call) *call = id;
  enter(file, false);
  struct traced_client* client = bpf_map_lookup_elem(&clients, &id);
  if (!client) return;
  client->pid = task->tgid;
  client->thread = task->pid;
  client->fd = descriptor_of(task, file);
  __u64 now_ns = bpf_ktime_get_ns();
  const bool was_idle = now_ns - client->used_ns > PAUSE_NS;
  client->used_ns = now_ns;
  // Outside the scheduler, only a reading before the close can tell the client's time.
  if (was_idle && !client->has_work) bpf_ringbuf_output(&bell, &now_ns, sizeof(now_ns), 0);
}

ON_EVENT("fexit/drm_ioctl", client_return) {
  __u64* call = bpf_task_storage_get(&calls, bpf_get_current_task_btf(), NULL, 0);
  if (call) *call = 0;
}

ON_EVENT("fentry/drm_file_free", client_close) {
  const __u64 id = id_of((struct drm_file*)arguments[0]);
  struct traced_client* client = bpf_map_lookup_elem(&clients, &id);
  if (!client) return;
  client->used_ns = bpf_ktime_get_ns();
  client->closed = true;
  // Otherwise it stays until the daemon has charged its time.
  if (!client->has_work) forget(id);
}

// The daemon runs this one itself, since only a program can give the room back atomically.
SEC("raw_tp")
int BPF_PROG(client_forget, __u64 id) {
  forget(id);
  return 0;
}

static __always_inline __u64 named_client(struct drm_sched_fence* fence) {
  return bpf_core_field_exists(fence->drm_client_id) ? BPF_CORE_READ(fence, drm_client_id) : 0;
}

// Root opens devices for users, as logind does, and so does a user's X server for its programs.
// Nobody else can hand a client's bill to another uid.
static __always_inline void note_first_work(struct task_struct* task, __u64 id) {
  struct traced_process* owner = bpf_map_lookup_elem(&owners, &id);
  if (!owner || (task->flags & PF_KTHREAD)) return;
  if (owner->uid == 0 || owner->uid == billed_uid(task)) describe(task, owner);
}

// A fence's address is soon used again, so this tells one piece of work from the next.
static __always_inline __u64 stamp_of(struct drm_sched_fence* fence) {
  return BPF_CORE_READ(fence, scheduled.context) << 32 ^ BPF_CORE_READ(fence, scheduled.seqno);
}

static __always_inline __u64 client_of(struct drm_sched_fence* fence) {
  const __u64 named = named_client(fence);
  if (named != 0) return named;
  const __u64 stamp = stamp_of(fence), queue = BPF_CORE_READ(fence, scheduled.context);
  const __u64* id = bpf_map_lookup_elem(&queues, &stamp) ?: bpf_map_lookup_elem(&queues, &queue);
  return id ? *id : 0;
}

// The daemon attaches the next three by whichever names the tracepoints have.
ON_EVENT("raw_tp", work_queue) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct drm_sched_fence* fence = BPF_CORE_READ((struct drm_sched_job*)arguments[0], s_fence);
  const __u64 stamp = stamp_of(fence);
  const __u64* call = bpf_task_storage_get(&calls, task, NULL, 0);
  __u64 id = client_of(fence);
  if (named_client(fence) == 0 && call && *call != 0 && *call != id) {
    const __u64 key = id == 0 ? BPF_CORE_READ(fence, scheduled.context) : stamp;
    id = *call;
    bpf_map_update_elem(&queues, &key, &id, BPF_ANY);
  }
  struct traced_client* client = bpf_map_lookup_elem(&clients, &id);
  if (!client || client->last_queued == stamp) return;
  client->last_queued = stamp;
  if (!client->has_work) note_first_work(task, id);
  client->has_work = true;
  __sync_fetch_and_add(&client->unfinished, 1);
}

ON_EVENT("raw_tp", work_run) {
  struct drm_sched_fence* fence = BPF_CORE_READ((struct drm_sched_job*)arguments[0], s_fence);
  const __u64 key = (__u64)fence, stamp = stamp_of(fence);
  struct piece* piece = bpf_map_lookup_elem(&pieces, &key);
  if (piece && piece->stamp == stamp) return;
  // A piece that never ended has had the same address.
  if (piece) remove_from_room(&pieces, key, piece->room_uid);
  const __u64 id = client_of(fence);
  struct traced_client* client = bpf_map_lookup_elem(&clients, &id);
  if (!client) return;  // It is the kernel's own work.
  piece = add_in_room(&pieces, key, client->room_uid, client->node);
  if (!piece) return;
  // The clock is read last, so that this program's own time is not billed.
  *piece = (struct piece){stamp, id, bpf_ktime_get_ns(), client->room_uid};
  __sync_fetch_and_add(&client->running, RUNNING_SINCE(piece->start_ns / 1000));
}

// A ring holds several pieces, but works on one. So a piece begins when it is handed to the ring or
// when the one before it ends, whichever is later.
ON_EVENT("raw_tp", work_done) {
  struct drm_sched_fence* fence = (struct drm_sched_fence*)arguments[0];
  const __u64 now_ns = bpf_ktime_get_ns();
  const __u64 ring = (__u64)BPF_CORE_READ(fence, sched), key = (__u64)fence,
              stamp = stamp_of(fence);
  struct ring_end* last = find_or_add(&ring_ends, &ring);
  if (last && last->stamp == stamp) return;
  __u64 start_ns = last ? last->at_ns : 0;
  if (last) *last = (struct ring_end){now_ns, stamp};

  const struct piece* piece = bpf_map_lookup_elem(&pieces, &key);
  if (!piece) return;
  if (start_ns < piece->start_ns) start_ns = piece->start_ns;
  struct traced_client* client = bpf_map_lookup_elem(&clients, &piece->client_id);
  if (client) {
    client->used_ns = now_ns;
    if (start_ns < now_ns) __sync_fetch_and_add(&client->done_ns, now_ns - start_ns);
    const __u64 node = client->node;
    last = find_or_add(&ring_ends, &node);
    if (last && start_ns < last->at_ns) start_ns = last->at_ns;
    if (last) last->at_ns = now_ns;
    if (start_ns < now_ns) __sync_fetch_and_add(&client->serial_ns, now_ns - start_ns);
    __sync_fetch_and_add(&client->running, -RUNNING_SINCE(piece->start_ns / 1000));
    __sync_fetch_and_add(&client->unfinished, -1);
  }
  remove_from_room(&pieces, key, piece->room_uid);
}

// NVML's samples name a pid, which may be gone from procfs by the time they are read. A process
// opens several nodes, so one copy of this program is enough.
SEC("fentry/chrdev_open")
int BPF_PROG(nvidia_open, struct inode* inode) {
  if (inode->i_rdev >> MINOR_BITS != NVIDIA_MAJOR) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = task->tgid;
  if (pid == daemon_pid) return 0;
  struct traced_process* opener = find_or_add(&nvidia_openers, &pid);
  if (opener) describe(task, opener);
  add_to(&counts, COUNT_OF_NVIDIA_OPENS, 1);
  return 0;
}
