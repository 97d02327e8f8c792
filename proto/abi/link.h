// The link between driver and firmware, version 1. docs/reference/link.md tells how to speak it.
//
// Terms. The *region* is a memfd that the driver makes and seals. The *doorbell* is a socket pair:
// a byte means "look at the rings", and end of file means that the other side has gone. To
// *attach*, the driver sends both to the firmware's socket with a Handoff. Each attach has a new
// region, so rings always start empty.
//
//   offset  bytes   what              written by
//   0       8       acknowledged      driver     the highest buffer number that it has kept
//   8       8       simulated_ns      firmware   how far it has come, for a restart to go on from
//   64      64      FirmwareInfo      firmware   before answering kFirmwareInfo
//   128     64      BufferInfo        firmware   before answering kGetUsage*
//   192     8320    command ring      driver     (its `read` index: firmware)
//   8512    4224    response ring     firmware   (its `read` index: driver)
//   16384   4096    usage buffer      firmware   lent by each kGetUsage* command
//   20480   16512   event ring        firmware   (its `read` index: driver)
//   40960   2 MiB   payload area      driver     lent by one command at a time
//
// The worst either side can do is write any byte at any time, or stop. So each keeps its own ring
// index to itself, copies what it reads before checking it, and never blocks on the doorbell. The
// seals stop the firmware from shrinking the region under the driver.
#pragma once

#include <cstddef>
#include <cstdint>

#include "proto/abi/usage_buffer.h"

namespace accelstat::link {

inline constexpr uint32_t kMagic = 0x4B4E4C41;  // "ALNK"
inline constexpr uint32_t kVersion = 1;
inline constexpr uint32_t kRingSlots = 256;
inline constexpr size_t kPayloadBytes = 2 << 20;

// One SOCK_SEQPACKET message, with the region's descriptor and then the doorbell's.
struct Handoff {
  uint32_t magic = kMagic;
  uint32_t version = kVersion;
};

// Codes below 0x100 are the Edge TPU's own.
enum class Code : uint16_t {
  kShutdown = 7,
  kOpenContext = 9,    // address: the context. flags: its uid. size: with kTags, a tag, or 0.
  kCloseContext = 10,  // address: the context. Its jobs and networks go with it.
  kFirmwareInfo = 11,
  kGetUsageV1 = 12,
  kGetUsageV2 = 21,        // flags: the highest metrics version that the driver understands.
  kAdvance = 0x100,        // address: nanoseconds. Answered once they have been simulated.
  kWaitEnd = 0x101,        // Answered once the scenario has ended.
  kInject = 0x102,         // flags: a Fault. address: its time in nanoseconds, or 0.
  kLoadNetwork = 0x110,    // address, size: a payload as in job.h.
  kUnloadNetwork = 0x111,  // address: the network.
  kSubmit = 0x112,         // address: the network. flags: a priority, kAllClusters and kStep.
  kCancel = 0x113,         // address: the seq of the job's kSubmit.
  kSetProbes = 0x114,      // address, size: a payload as in probe.h.
  kDetailNetwork = 0x115,  // address, size: a payload as in job.h.
};

// The time of a scenario's tenant has its number plus 1 as its tag. Contexts have higher tags.
inline constexpr uint32_t kLastTenantTag = 65'536;

inline constexpr uint32_t kAllClusters = 0x100;
inline constexpr uint32_t kStep = 0x200;  // If time is held, advance it until the job has ended.

// What firmware may have besides the least. Older firmware leaves these bits at 0.
enum Features : uint32_t {
  kSensors = 1,   // It fills in those of BufferInfo.
  kStepping = 2,  // It takes kStep.
  kTags = 4,      // It reports a tagged context's time in records of its own, with the tag.
};

struct Command {
  uint64_t seq = 0;
  Code code{};
  uint8_t reserved[6] = {};
  uint64_t address = 0;  // An offset in the region, unless the code says otherwise.
  uint32_t size = 0;
  uint32_t flags = 0;
};

// A response whose seq has this bit is the firmware's own message, and `code` is a Notice.
inline constexpr uint64_t kNoticeBit = uint64_t{1} << 63;
enum class Notice : uint16_t {
  kCrash = 0x8000,
  kJobLockup = 0x8001,
  kTaken = 0x8100,      // Another driver is attached; this link is closed.
  kRebooting = 0x8101,  // It has stopped work, and reboots once the driver has detached.
};

struct Response {
  uint64_t seq = 0;
  uint16_t code = 0;  // Numbered as gRPC status codes; 0 is OK.
  uint16_t status = 0;
  uint32_t retval = 0;
};

enum class EventType : uint32_t {
  kJobEnd = 1,  // subject: the seq of its kSubmit. code: 1 if cancelled. values: cycles, latency.
  kTenantBegin = 2,  // subject: a number. code: its uid. values: bytes of weights, of activations,
                     // and the simulated time in ns.
  kTenantEnd = 3,    // subject: that number. values: the same.
  kProbeValues = 4,  // Before a kJobEnd, with its subject. code: the first of six slots.
  kReportDue = 5,    // Time waits until the driver has asked for usage.
};

// What the firmware has to tell that does not fit a response.
struct Event {
  EventType type{};
  uint32_t code = 0;
  uint64_t subject = 0;
  uint64_t values[6] = {};
};

struct FirmwareInfo {
  uint64_t boot_id = 0;  // Not 0, and different at each boot.
  uint32_t link_version = kVersion;
  uint32_t features = 0;
  char chip[16] = {};  // Both texts are padded with NULs.
  char version[32] = {};
};

enum BufferFlags : uint32_t {
  kMoreFollows = 1,  // Ask again: the report goes on.
  kSuspended = 2,
  kTimeHeld = 4,
};

struct BufferInfo {
  uint64_t number = 0;  // From 1 at each boot. A buffer that is sent again keeps its number.
  uint32_t flags = 0;
  uint32_t frequency_khz = 0;
  uint64_t simulated_ns = 0;
  uint64_t lag_ns = 0;
  uint64_t energy_uj = 0;  // Since the boot.
  uint64_t power_uw = 0;
  int32_t temperature_mc = 0;
  uint8_t reserved[12] = {};
};

// Both indexes count up and wrap; entry i is in slot i % kRingSlots.
template <typename Entry>
struct Ring {
  alignas(64) uint32_t written;
  alignas(64) uint32_t read;
  alignas(64) Entry slots[kRingSlots];
};

struct Region {
  uint64_t acknowledged;
  uint64_t simulated_ns;
  alignas(64) FirmwareInfo firmware;
  BufferInfo buffer_info;
  Ring<Command> commands;
  Ring<Response> responses;
  alignas(4096) uint8_t usage[kUsageBufferBytes];
  Ring<Event> events;
  alignas(4096) uint8_t payload[kPayloadBytes];
};

static_assert(sizeof(Handoff) == 8 && sizeof(Command) == 32 && sizeof(Response) == 16);
static_assert(offsetof(Command, code) == 8 && offsetof(Command, address) == 16);
static_assert(sizeof(FirmwareInfo) == 64 && sizeof(BufferInfo) == 64);
static_assert(offsetof(Region, firmware) == 64 && offsetof(Region, buffer_info) == 128);
static_assert(offsetof(Region, commands) == 192 && offsetof(Region, responses) == 8512);
static_assert(offsetof(Region, usage) == 16384 && offsetof(Region, events) == 20480);
static_assert(sizeof(Event) == 64 && offsetof(Region, payload) == 40960);

}  // namespace accelstat::link
