#include "daemon/socket/pages.h"

#include "driver/snapshot.h"

namespace accelstat {
namespace {

constexpr size_t kUidsPerPage = 1024;
constexpr size_t kTextBytesPerPage = 64 << 10;

}  // namespace

Connection::Pager SnapshotPages(const Device& device, bool omit_uids, uint64_t dropped_updates) {
  accel::v1::Snapshot head;
  FillTotals(device.usage(), head);
  DescribeDevice(device, *head.mutable_device());
  head.set_dropped_updates(dropped_updates);
  return [head = std::move(head), rows = omit_uids ? nullptr : device.usage().Rows(Since::kStart),
          next = size_t{0}](accel::v1::Response& page) mutable {
    page.mutable_snapshot()->Swap(&head);
    if (!rows) return false;
    const size_t end = std::min(next + kUidsPerPage, rows->uids.size());
    AppendUids(*rows, std::exchange(next, end), end, *page.mutable_snapshot());
    return end < rows->uids.size();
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
