// A history in this process, written and billed with no daemon.
#pragma once

#include "daemon/bills/bill.h"
#include "daemon/bills/state_books.h"
#include "tests/daemon/store/uid_times.h"

namespace accelstat {

inline constexpr int64_t kMarch2025 = 1'740'787'200;

// Reads all pages of a bill. `between` runs after each.
inline absl::StatusOr<accel::v1::History> WholeBill(
    Bill& bill, const std::function<void()>& between = [] {}) {
  accel::v1::History whole;
  for (bool more = true; more; between()) {
    accel::v1::History page;
    ACCEL_ASSIGN(more, bill.NextPage(page));
    whole.MergeFrom(page);
  }
  return whole;
}

// The bill of a stopped state, and the damage that it met.
inline std::pair<accel::v1::History, std::string> BillOfFile(
    const std::string& path, const accel::v1::HistoryRequest& request = {}) {
  const auto history = std::make_shared<History>();
  BillScope scope = BillScope::Of(Must(history->LoadReadOnly(path)), kMarch2025);
  Must(scope.Choose({}, "", false));
  Bill bill(std::make_unique<StateBooks>(history, scope, request, Viewer{.admin = true}), request);
  accel::v1::History whole = Must(WholeBill(bill));
  return {std::move(whole), history->damage()};
}

// It has two simulated devices. Without `all_devices`, a request is about the first.
class TestHistory {
 public:
  explicit TestHistory(uint64_t most_bytes = UINT64_MAX)
      : history_(std::make_shared<History>(most_bytes)) {}

  void Add(const Report& report, uint32_t slot = 0) {
    batch_.bookings.Add(slot, report, room_);
    if (batch_.bookings.usage.size() >= 500) Flush();
  }
  void Add(int64_t unix_s, const Account& account, uint64_t time_us, uint32_t slot = 0) {
    const int64_t unix_us = unix_s * kUsPerSecond;
    Add({.covers = {unix_us, unix_us}, .usage = {{account, {time_us}}}}, slot);
  }
  void Label(const LabelChange& change) { batch_.labels.push_back(change); }
  void Flush() { Must(history_->Write(std::exchange(batch_, {}))); }

  Bill Begin(const accel::v1::HistoryRequest& request = {}, Viewer viewer = {.admin = true}) {
    Flush();
    DeviceRecords records = {{0, {}}};
    if (request.all_devices()) records[1];
    return {
        std::make_unique<StateBooks>(history_, BillScope::Of(records, kMarch2025), request, viewer),
        request};
  }
  absl::StatusOr<accel::v1::History> Ask(const accel::v1::HistoryRequest& request = {}) {
    Bill bill = Begin(request);
    return WholeBill(bill);
  }

  int64_t CountRows(const std::string& condition, const char* table = "usage") {
    Flush();
    int64_t count = 0;
    Must(history_->Read([&](History::Parts parts) {
      count =
          Must(parts[0]->Number(fmt::format("SELECT count(*) FROM {} WHERE {}", table, condition)))
              .value_or(0);
      return absl::OkStatus();
    }));
    return count;
  }

  // The bytes of a state.db.
  std::string Image() {
    batch_.complete = true;
    batch_.records[0].set_since_unix_us(0);
    batch_.records[0].set_until_unix_us(kMarch2025 * kUsPerSecond);
    Flush();
    const History::Pieces pieces = Must(history_->Backup());
    std::string image;
    for (std::string piece; !(piece = Must(pieces())).empty();) image += piece;
    return image;
  }

 private:
  std::shared_ptr<History> history_;
  Batch batch_;
  JobRoom room_;
};

}  // namespace accelstat
