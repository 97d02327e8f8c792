#include "driver/runtime/context_memory.h"

#include "driver/runtime/memory/geometry.h"
#include "proto/base/usdt.h"

namespace accelstat {
namespace {

using accel::v1::AllocateRequest;

AllocateRequest PlainRequest(BufferType type, uint64_t size) {
  AllocateRequest request;
  request.set_type(type);
  request.set_size(size);
  return request;
}

// A fixed share would let a few users fill the pool. This one always leaves room for another.
absl::Status CheckShare(const DeviceMemory& memory, BufferType type, uid_t uid, uint64_t wanted) {
  const uint64_t held = memory.HeldBy(type, uid);
  const uint64_t share = (held + memory.Figures(type).total_bytes_free()) / 2;
  if (wanted <= share && held <= share - wanted) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted,
               "over quota: uid {} holds {} B of {} and asks for {} B, but may have {} B, half of "
               "what others have left; acceld's --memory-quota sets another limit",
               uid, held, accel::v1::BufferType_Name(type), wanted, share);
}

}  // namespace

absl::Status ContextMemory::CheckQuota(const Context& context,
                                       const AllocateRequest& request) const {
  ACCEL_ASSIGN(const uint64_t wanted, memory_.Footprint(request));
  const uid_t uid = context.owner.uid;
  if (quota_.bytes == 0 && quota_.percent == 0) {
    return context.of_admin ? absl::OkStatus() : CheckShare(memory_, request.type(), uid, wanted);
  }
  const auto check = [&](uint64_t held, uint64_t limit, std::string_view where) {
    if (limit == 0 || (wanted <= limit && held <= limit - wanted)) return absl::OkStatus();
    return Error(
        absl::StatusCode::kResourceExhausted,
        "over quota: uid {} holds {} B of {} and asks for {} B, but --memory-quota allows {} B",
        uid, held, where, wanted, limit);
  };
  uint64_t held = 0;
  for (const PoolKind& pool : kPools) held += memory_.HeldBy(pool.type, uid);
  ACCEL_TRY(check(held, quota_.bytes, "memory"));
  return check(memory_.HeldBy(request.type(), uid),
               memory_.Capacity(request.type()) * quota_.percent / 100,
               accel::v1::BufferType_Name(request.type()));
}

absl::StatusOr<accel::v1::Buffer> ContextMemory::Take(Context& context,
                                                      const AllocateRequest& request, bool own) {
  Lease lease;
  if (!context.tenant()) {
    ACCEL_ASSIGN(lease, context.budget->Take({price::kBuffer, Item::kBuffer, context.device}));
    ACCEL_TRY(CheckQuota(context, request));
  }
  ACCEL_ASSIGN(accel::v1::Buffer buffer, memory_.Allocate(request, context.owner));
  context.buffers[{buffer.type(), buffer.address()}] = {own, std::move(lease)};
  ACCEL_PROBE(allocate, context.owner.uid, static_cast<int>(buffer.type()), buffer.address(),
              buffer.total_bytes());
  context.memory_bytes += buffer.total_bytes();
  context.peak_memory_bytes = std::max(context.peak_memory_bytes, context.memory_bytes);
  return buffer;
}

absl::Status ContextMemory::Give(Context& context, Context::BufferKey key) {
  ACCEL_ASSIGN(const uint64_t bytes, memory_.Free(key.first, key.second, context.owner.context));
  context.buffers.erase(key);
  ACCEL_PROBE(free, context.owner.uid, static_cast<int>(key.first), key.second, bytes);
  context.memory_bytes -= bytes;
  return absl::OkStatus();
}

absl::StatusOr<accel::v1::Buffer> ContextMemory::Allocate(Context& context,
                                                          const AllocateRequest& request) {
  return Take(context, request, true);
}

absl::Status ContextMemory::Free(Context& context, BufferType type, uint64_t address) {
  const auto found = context.buffers.find({type, address});
  if (found != context.buffers.end() && !found->second.own) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "the buffer at {} belongs to a program or a network; unload that", address);
  }
  return Give(context, {type, address});
}

absl::StatusOr<accel::v1::Network> ContextMemory::AllocateNetwork(Context& context,
                                                                  NetworkBytes bytes) {
  accel::v1::Network network;
  bytes.weights = std::max<uint64_t>(bytes.weights, 1);  // A network may have none.
  const auto weights = Take(context, PlainRequest(accel::v1::DRAM, bytes.weights), false);
  if (!weights.ok()) return At("weights", weights.status());
  *network.mutable_weights() = *weights;
  // L1 is small and shared: large activations, and those that find no room there, go to DRAM.
  absl::StatusOr<accel::v1::Buffer> activations;
  if (bytes.activations <= memory_.Capacity(accel::v1::L1) / 4) {
    activations = Take(context, PlainRequest(accel::v1::L1, bytes.activations), false);
  }
  if (!activations.ok())
    activations = Take(context, PlainRequest(accel::v1::DRAM, bytes.activations), false);
  if (!activations.ok()) {
    Release(context, *weights);
    return At("activations", activations.status());
  }
  *network.mutable_activations() = *activations;
  return network;
}

absl::StatusOr<accel::v1::Buffer> ContextMemory::AllocateImage(Context& context, uint64_t bytes) {
  AllocateRequest request = PlainRequest(accel::v1::DRAM, bytes);
  request.set_direction(AllocateRequest::TOP_DOWN);
  return Take(context, request, false);
}

void ContextMemory::Release(Context& context, const accel::v1::Buffer& buffer) {
  Give(context, {buffer.type(), buffer.address()}).IgnoreError();
}

void ContextMemory::ReleaseAll(Context& context) {
  for (const auto& [key, buffer] : std::exchange(context.buffers, {}))
    Give(context, key).IgnoreError();
}

}  // namespace accelstat
