#include "daemon/faces/socket/pages.h"

#include "driver/device/snapshot.h"

namespace accelstat {
namespace {

constexpr size_t kRowsPerPage = 1024;
constexpr size_t kTextBytesPerPage = 64 << 10;
constexpr size_t kSmallRowBytes = 72;  // Of a pool's holders.
constexpr size_t kJobRowBytes = 192;   // Of a history, or of a list of jobs or processes.

// What fits in a page is free, so that a uid over its budget can still ask why.
absl::StatusOr<std::shared_ptr<Lease>> PayFor(Budget& budget, const void* data, size_t bytes) {
  if (bytes <= kTextBytesPerPage) return nullptr;
  return budget.Share(data, bytes);
}

// A message with one long list. Every page has its single fields, and the first its other lists.
template <typename Message, typename Row>
Pages RowPages(Budget& budget, Message message,
               google::protobuf::RepeatedPtrField<Row>* (Message::*rows_of)(),
               Message* (accel::v1::Response::*place)()) {
  const auto rows = std::make_shared<google::protobuf::RepeatedPtrField<Row>>();
  rows->Swap((message.*rows_of)());
  const size_t bytes = static_cast<size_t>(rows->size()) * kJobRowBytes;
  ACCEL_ASSIGN(const auto lease, PayFor(budget, rows.get(), bytes));
  return [rows, rows_of, place, lease, message = std::move(message),
          next = 0](accel::v1::Response& page) mutable {
    Message& out = *(page.*place)() = message;
    for (int i = 0; next == 0 && i < Message::descriptor()->field_count(); ++i) {
      const google::protobuf::FieldDescriptor* field = Message::descriptor()->field(i);
      if (field->is_repeated()) Message::GetReflection()->ClearField(&message, field);
    }
    for (size_t count = 0; count < kRowsPerPage && next < rows->size(); ++count) {
      *(out.*rows_of)()->Add() = rows->Get(next++);
    }
    return next < rows->size();
  };
}

}  // namespace

absl::Status SnapshotCache::Send(Connection& connection, uint64_t id, const Device& device,
                                 bool omit_uids) {
  const Ledger& ledger = device.ledger();
  if (!omit_uids && ledger.uid_count() + ledger.jobs().size() > kRowsPerPage) {
    ACCEL_ASSIGN(Connection::Pager pages, SnapshotPages(connection.budget(), device, false));
    connection.SendPages(id, std::move(pages));
    return absl::OkStatus();
  }
  Entry& entry = entries_[omit_uids ? 1 : 0];
  if (std::exchange(entry.reports_seen, ledger.reports_seen()) != ledger.reports_seen()) {
    accel::v1::Snapshot totals;
    if (omit_uids) {
      FillTotals(ledger, device.metered(), totals);
    } else {
      totals = WholeSnapshot(ledger, device.metered());
    }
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
  return absl::OkStatus();
}

Pages SnapshotPages(Budget& budget, const Device& device, bool omit_uids,
                    uint64_t dropped_updates) {
  const auto rows = omit_uids ? nullptr : device.ledger().Rows(Since::kStart);
  const size_t bytes = rows ? std::span(rows->uids).size_bytes() +
                                  std::span(rows->time_us).size_bytes() +
                                  std::span(rows->energy_uj).size_bytes()
                            : 0;
  ACCEL_ASSIGN(const auto lease, PayFor(budget, rows.get(), bytes));
  const auto jobs = std::make_shared<const std::vector<AccountShare>>(
      omit_uids ? std::vector<AccountShare>() : device.ledger().jobs().ByAccount());
  ACCEL_ASSIGN(const auto jobs_lease, PayFor(budget, jobs.get(), jobs->size() * kJobRowBytes));
  accel::v1::Snapshot head;
  FillTotals(device.ledger(), device.metered(), head);
  DescribeDevice(device, *head.mutable_device());
  head.set_dropped_updates(dropped_updates);
  const bool with_energy = head.has_energy();
  return [head = std::move(head), rows, jobs, lease, jobs_lease, with_energy,
          next = size_t{0}](accel::v1::Response& page) mutable {
    accel::v1::Snapshot& out = *page.mutable_snapshot();
    out.Swap(&head);
    if (!rows) return false;
    if (with_energy) out.mutable_energy();
    const size_t begin = std::exchange(next, next + kRowsPerPage);
    AppendUids(*rows, begin, std::min(next, rows->uids.size()), out);
    const std::span<const AccountShare> all = *jobs;
    if (begin < all.size()) AppendJobs(all.first(std::min(next, all.size())).subspan(begin), out);
    return next < std::max(rows->uids.size(), all.size());
  };
}

Pages MemoryPages(Budget& budget, const DeviceMemory& memory,
                  const accel::v1::MemoryViewRequest& request, Viewer viewer) {
  ACCEL_ASSIGN(accel::v1::MemoryView view, memory.View(request.type(), viewer));
  const auto head = std::make_shared<accel::v1::MemoryView>(std::move(view));
  const auto holders =
      static_cast<size_t>(head->uids_size()) + static_cast<size_t>(head->processes_size());
  ACCEL_ASSIGN(const auto head_lease, PayFor(budget, head.get(), holders * kSmallRowBytes));
  const auto blocks = request.with_blocks() ? memory.Blocks(request.type()) : nullptr;
  ACCEL_ASSIGN(const auto lease,
               PayFor(budget, blocks.get(), blocks ? blocks->capacity() * sizeof(BlockRow) : 0));
  return [head, head_lease, blocks, lease, viewer,
          next = size_t{0}](accel::v1::Response& page) mutable {
    page.mutable_memory_view()->Swap(head.get());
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

Pages HistoryPages(Budget& budget, accel::v1::History history) {
  return RowPages(budget, std::move(history), &accel::v1::History::mutable_rows,
                  &accel::v1::Response::mutable_history);
}

Pages ProcessPages(Budget& budget, accel::v1::ProcessList list) {
  return RowPages(budget, std::move(list), &accel::v1::ProcessList::mutable_processes,
                  &accel::v1::Response::mutable_processes);
}

Connection::Pager UnpaidTextPages(std::shared_ptr<const std::string> text) {
  return [text = std::move(text), next = size_t{0}](accel::v1::Response& page) mutable {
    page.mutable_file()->set_text(text->substr(next, kTextBytesPerPage));
    next += kTextBytesPerPage;
    return next < text->size();
  };
}

Pages TextPages(Budget& budget, std::shared_ptr<const std::string> text, bool stale) {
  ACCEL_ASSIGN(const auto lease, PayFor(budget, text.get(), text->capacity()));
  return [pages = UnpaidTextPages(std::move(text)), lease, stale](accel::v1::Response& page) {
    page.mutable_file()->set_stale(stale);
    return pages(page);
  };
}

Connection::Pager JobPage(Budget& budget, uint64_t job, Jobs::Ended ended) {
  return [&budget, job, ended = std::move(ended)](accel::v1::Response& page) {
    const auto values =
        ended.probes ? std::span(ended.probes->values) : std::span<const uint64_t>();
    // It may pass the limit, or a uid that has filled its budget with jobs could not hear of them.
    if (const absl::Status room = budget.Check({values.size_bytes() > kTextBytesPerPage ? 1u : 0u});
        !room.ok()) {
      page = StatusResponse(page.id(), room);
      return false;
    }
    page.mutable_job()->set_id(job);
    page.mutable_job()->set_cycles(ended.cycles);
    page.mutable_job()->set_latency_ns(ended.latency_ns);
    page.mutable_job()->mutable_probe_values()->Add(values.begin(), values.end());
    return false;
  };
}

}  // namespace accelstat
