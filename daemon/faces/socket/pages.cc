#include "daemon/faces/socket/pages.h"

#include "driver/device/snapshot.h"

namespace accelstat {
namespace {

constexpr size_t kRowsPerPage = 1024;
constexpr size_t kTextBytesPerPage = 64 << 10;
constexpr size_t kSmallRowBytes = 72;  // Of a pool's holders.
constexpr size_t kJobRowBytes = 192;   // Of a list of jobs or processes.

// What fits in a page is free, so that a uid over its budget can still ask why.
absl::StatusOr<std::shared_ptr<Lease>> PayFor(Budget& budget, const void* data, size_t bytes) {
  if (bytes <= kTextBytesPerPage) return nullptr;
  return budget.Share(data, bytes);
}

}  // namespace

absl::Status SnapshotCache::Send(Connection& connection, uint64_t id, const Device& device,
                                 bool omit_uids) {
  const Ledger& ledger = device.ledger();
  // The cache has what an admin sees.
  const bool hides_names = !connection.peer().admin && ledger.jobs().has_private_names();
  if (!omit_uids && (hides_names || ledger.uid_count() + ledger.jobs().size() > kRowsPerPage)) {
    ACCEL_ASSIGN(Connection::Pager pages, SnapshotPages(connection.peer(), device, false));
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

Pages SnapshotPages(const Peer& peer, const Device& device, bool omit_uids,
                    uint64_t dropped_updates) {
  Budget& budget = *peer.budget;
  const auto rows = omit_uids ? nullptr : device.ledger().Rows(Since::kStart);
  const size_t bytes = rows ? std::span(rows->uids).size_bytes() +
                                  std::span(rows->time_us).size_bytes() +
                                  std::span(rows->energy_uj).size_bytes()
                            : 0;
  ACCEL_ASSIGN(const auto lease, PayFor(budget, rows.get(), bytes));
  const auto jobs = std::make_shared<const std::vector<Usage>>(
      omit_uids ? std::vector<Usage>() : device.ledger().jobs().ShownTo(peer.viewer()));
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
    const std::span<const Usage> all = *jobs;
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

// Every page has the single fields, and the first has the uids too.
Pages ProcessPages(Budget& budget, accel::v1::ProcessList list) {
  const auto rows = std::make_shared<google::protobuf::RepeatedPtrField<accel::v1::ProcessUsage>>();
  rows->Swap(list.mutable_processes());
  const size_t bytes = static_cast<size_t>(rows->size()) * kJobRowBytes;
  ACCEL_ASSIGN(const auto lease, PayFor(budget, rows.get(), bytes));
  return [rows, lease, list = std::move(list), next = 0](accel::v1::Response& page) mutable {
    *page.mutable_processes() = list;
    list.clear_uids();
    for (size_t count = 0; count < kRowsPerPage && next < rows->size(); ++count) {
      *page.mutable_processes()->add_processes() = rows->Get(next++);
    }
    return next < rows->size();
  };
}

Pages TextPages(Budget& budget, std::shared_ptr<const std::string> text, bool stale) {
  ACCEL_ASSIGN(const auto lease, PayFor(budget, text.get(), text->capacity()));
  return
      [text = std::move(text), lease, stale, next = size_t{0}](accel::v1::Response& page) mutable {
        page.mutable_file()->set_text(text->substr(next, kTextBytesPerPage));
        page.mutable_file()->set_stale(stale);
        next += kTextBytesPerPage;
        return next < text->size();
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
