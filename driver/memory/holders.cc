#include "driver/memory/holders.h"

#include <algorithm>

namespace accelstat {

accel::v1::MemoryHolder Holders::Use::Of(uid_t uid) const {
  accel::v1::MemoryHolder holder;
  holder.set_uid(uid);
  holder.set_bytes(bytes);
  holder.set_buffers(buffers);
  return holder;
}

void Holders::Add(const Owner& owner, uint64_t bytes) {
  for (Use* use : {&uids_[owner.uid], &processes_[{owner.uid, owner.pid}]}) {
    use->bytes += bytes;
    ++use->buffers;
  }
}

void Holders::Remove(const Owner& owner, uint64_t bytes) {
  const auto remove = [bytes](auto& uses, const auto& key) {
    Use& use = uses.at(key);
    use.bytes -= bytes;
    if (--use.buffers == 0) uses.erase(key);
  };
  remove(uids_, owner.uid);
  remove(processes_, std::pair(owner.uid, owner.pid));
}

uint64_t Holders::HeldBy(uid_t uid) const {
  const auto found = uids_.find(uid);
  return found == uids_.end() ? 0 : found->second.bytes;
}

std::vector<accel::v1::MemoryHolder> Holders::LargestUids(size_t count) const {
  std::vector<std::pair<uid_t, Use>> top(std::min(count, uids_.size()));
  std::partial_sort_copy(
      uids_.begin(), uids_.end(), top.begin(), top.end(), [](const auto& a, const auto& b) {
        return std::pair(b.second.bytes, a.first) < std::pair(a.second.bytes, b.first);
      });
  std::vector<accel::v1::MemoryHolder> holders;
  holders.reserve(top.size());
  for (const auto& [uid, use] : top) holders.push_back(use.Of(uid));
  return holders;
}

void Holders::Describe(const Viewer& viewer, accel::v1::MemoryView& view) const {
  for (const auto& [uid, use] : uids_) *view.add_uids() = use.Of(uid);
  for (const auto& [key, use] : processes_) {
    const Owner owner{.uid = key.first, .pid = key.second};
    if (!viewer.MaySee(owner)) continue;
    accel::v1::MemoryHolder& process = *view.add_processes();
    process = use.Of(owner.uid);
    process.set_pid(owner.pid);
  }
}

}  // namespace accelstat
