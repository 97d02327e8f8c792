#include "daemon/socket/pages.h"

#include "driver/snapshot.h"

namespace accelstat {
namespace {

constexpr size_t kRowsPerPage = 1024;
constexpr size_t kTextBytesPerPage = 64 << 10;

}  // namespace

void SnapshotCache::Send(Connection& connection, uint64_t id, const Device& device,
                         bool omit_uids) {
  const UsageStats& usage = device.usage();
  if (!omit_uids && usage.uid_count() > kRowsPerPage)
    return connection.SendPages(id, SnapshotPages(device, false));
  Entry& entry = entries_[omit_uids ? 1 : 0];
  if (std::exchange(entry.buffers_seen, usage.buffers_seen()) != usage.buffers_seen()) {
    accel::v1::Snapshot totals;
    omit_uids ? FillTotals(usage, totals) : void(totals = WholeSnapshot(usage));
    totals.clear_device();
    totals.SerializeToString(&entry.totals);
  }
  accel::v1::Response response;
  response.set_id(id);
  DescribeDevice(device, *response.mutable_snapshot()->mutable_device());
  // A message field that comes twice is merged, so the ready bytes can be a second `snapshot`.
  accel::v1::Response::GetReflection()->MutableUnknownFields(&response)->AddLengthDelimited(
      accel::v1::Response::kSnapshotFieldNumber, entry.totals);
  connection.Send(response);
}

Connection::Pager SnapshotPages(const Device& device, bool omit_uids, uint64_t dropped_updates) {
  accel::v1::Snapshot head;
  FillTotals(device.usage(), head);
  DescribeDevice(device, *head.mutable_device());
  head.set_dropped_updates(dropped_updates);
  return [head = std::move(head), rows = omit_uids ? nullptr : device.usage().Rows(Since::kStart),
          next = size_t{0}](accel::v1::Response& page) mutable {
    page.mutable_snapshot()->Swap(&head);
    if (!rows) return false;
    const size_t end = std::min(next + kRowsPerPage, rows->uids.size());
    AppendUids(*rows, std::exchange(next, end), end, *page.mutable_snapshot());
    return end < rows->uids.size();
  };
}

absl::StatusOr<Connection::Pager> MemoryPages(const DeviceMemory& memory,
                                              const accel::v1::MemoryViewRequest& request,
                                              Viewer viewer) {
  ACCEL_ASSIGN(accel::v1::MemoryView head, memory.View(request.type(), viewer));
  return [head = std::move(head),
          blocks = request.with_blocks() ? memory.Blocks(request.type()) : nullptr, viewer,
          next = size_t{0}](accel::v1::Response& page) mutable {
    page.mutable_memory_view()->Swap(&head);
    if (!blocks) return false;
    for (const size_t end = std::min(next + kRowsPerPage, blocks->size()); next < end; ++next) {
      const BlockRow& row = (*blocks)[next];
      accel::v1::MemoryBlock& block = *page.mutable_memory_view()->add_block_table();
      block.set_address(row.address);
      block.set_size(row.size);
      block.set_allocated(row.allocated);
      if (!row.allocated || !viewer.MaySee(row.owner)) continue;
      block.mutable_owner()->set_uid(row.owner.uid);
      block.mutable_owner()->set_pid(row.owner.pid);
      block.mutable_owner()->set_context(row.owner.context);
    }
    return next < blocks->size();
  };
}

Connection::Pager HistoryPages(accel::v1::History history) {
  return [whole = std::make_shared<accel::v1::History>(std::move(history)),
          next = 0](accel::v1::Response& page) mutable {
    page.mutable_history()->set_since_unix_s(whole->since_unix_s());
    page.mutable_history()->set_until_unix_s(whole->until_unix_s());
    for (size_t rows = 0; rows < kRowsPerPage && next < whole->rows_size(); ++rows) {
      *page.mutable_history()->add_rows() = whole->rows(next++);
    }
    return next < whole->rows_size();
  };
}

Connection::Pager TextPages(std::shared_ptr<const std::string> text, bool stale) {
  return [text = std::move(text), stale, next = size_t{0}](accel::v1::Response& page) mutable {
    page.mutable_file()->set_stale(stale);
    page.mutable_file()->set_text(text->substr(next, kTextBytesPerPage));
    next += kTextBytesPerPage;
    return next < text->size();
  };
}

}  // namespace accelstat
