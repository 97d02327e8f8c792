#include "driver/runtime/context_tags.h"

#include <random>

#include "proto/abi/link.h"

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
  } while (last_tag_ <= link::kLastTenantTag || tagged_.contains(last_tag_));
  tagged_[last_tag_] = std::move(process);
  open_[last_tag_] = {&context};
  return last_tag_;
}

void ContextTags::Close(uint32_t tag) {
  const auto open = open_.extract(tag);
  if (!open) return;
  if (just_closed_.size() < kClosedTagsKept) {
    just_closed_.emplace_back(ProcessUse{.process = tagged_.at(tag),
                                         .memory_bytes = open.mapped().context->memory_bytes,
                                         .closed = true},
                              open.mapped().reported);
  }
  closed_.push_back(tag);
  if (closed_.size() <= kClosedTagsKept) return;
  tagged_.erase(closed_.front());
  closed_.pop_front();
}

// The daemon asks for a report at each open and close, so those are at the ends of reports.
void ContextTags::Attribute(Report& report) {
  if ((tagged_.empty() && tenant_jobs_.empty()) || !report.firmware) return;
  const auto add = [&report](ProcessUse use, bool reported) {
    const uint64_t now_ns = report.condition.simulated_ns;
    report.AddHold({use.process->account, reported ? std::optional(0) : std::nullopt,
                    use.closed ? now_ns : kStillHeld, use.memory_bytes.value_or(0)});
    report.processes.push_back(std::move(use));
  };
  for (auto& [tag, open] : open_) {
    add({.process = tagged_.at(tag), .memory_bytes = open.context->memory_bytes},
        std::exchange(open.reported, true));
  }
  for (auto& [use, reported] : std::exchange(just_closed_, {})) add(std::move(use), reported);
  for (const std::vector<uint8_t>& buffer : report.firmware->buffers) {
    ForEachTagged(buffer, [&](uint32_t tag, const Record& record) {
      if (std::string job = TenantJob(tag - 1); !job.empty())
        return report.ChargeTo({static_cast<int32_t>(record.key), std::move(job)}, record.high());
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
