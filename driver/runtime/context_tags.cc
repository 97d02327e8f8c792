#include "driver/runtime/context_tags.h"

#include <random>

#include "proto/abi/usage_buffer.h"

namespace accelstat {
namespace {

constexpr size_t kClosedTagsKept = 4096;

// Calls `visit` with the tag and the record, for each record of time that has a tag.
template <typename Visit>
void ForEachTagged(Bytes buffer, const Visit& visit) {
  const BufferHeader header = ReadBufferHeader(buffer);
  for (uint32_t i = 0; header.ok() && i < header.num_records; ++i) {
    const uint8_t* at = &buffer[header.header_bytes + i * header.record_bytes];
    const auto tag = Load<uint32_t>(at + kTagOffset);
    if (tag == 0 || Load<RecordType>(at) != RecordType::kTpuUsage) continue;
    visit(tag, ReadRecord(at, header.record_bytes));
  }
}

}  // namespace

// Firmware may still hold time with the tags of an earlier daemon, so ours start elsewhere.
ContextTags::ContextTags() : last_tag_(std::random_device()()) {}

uint32_t ContextTags::Open(const Context& context, std::shared_ptr<const HostProcess> process) {
  do {
    ++last_tag_;
  } while (last_tag_ == 0 || tagged_.contains(last_tag_));
  tagged_[last_tag_] = std::move(process);
  open_[last_tag_] = &context;
  return last_tag_;
}

void ContextTags::Close(uint32_t tag) {
  if (open_.erase(tag) == 0) return;
  closed_.push_back(tag);
  if (closed_.size() <= kClosedTagsKept) return;
  tagged_.erase(closed_.front());
  closed_.pop_front();
}

void ContextTags::Attribute(Report& report) const {
  if (tagged_.empty() || !report.firmware) return;
  for (const auto& [tag, context] : open_) {
    report.processes.push_back({.process = tagged_.at(tag), .memory_bytes = context->memory_bytes});
  }
  for (const std::vector<uint8_t>& buffer : report.firmware->buffers) {
    ForEachTagged(buffer, [&](uint32_t tag, const Record& record) {
      const auto found = tagged_.find(tag);
      if (found == tagged_.end()) return;
      const std::shared_ptr<const HostProcess>& process = found->second;
      if (process->account.uid != static_cast<int32_t>(record.key)) return;
      report.processes.push_back(
          {.process = process, .time_us = record.high(), .closed = !open_.contains(tag)});
      if (!process->account.job.empty()) report.ChargeTo(process->account, record.high());
    });
  }
}

}  // namespace accelstat
