// The store in this process, on a disk whose writes can be made to hang or fail.
#include <sqlite3.h>

#include <atomic>

#include "daemon/store/live/store.h"
#include "tests/daemon/store/test_history.h"
#include "tests/driver/fed_device.h"

namespace accelstat {
namespace {

enum class Disk : uint8_t { kWell, kHung, kFailing };
std::atomic<Disk> disk = Disk::kWell;

ssize_t UnreliableWrite(int fd, const void* data, size_t size, off_t at) {
  disk.wait(Disk::kHung);
  if (disk == Disk::kWell) return pwrite(fd, data, size, at);
  errno = EIO;
  return -1;
}

class BadDisk : public testing::TestWithParam<Disk> {
 protected:
  BadDisk() {
    for (const char* call : {"pwrite", "pwrite64"}) {
      vfs_->xSetSystemCall(vfs_, call, reinterpret_cast<sqlite3_syscall_ptr>(UnreliableWrite));
    }
    store_ = Must(Store::Open(loop_, dir_.path(),
                              {.patience = std::chrono::milliseconds(500),
                               .retry_interval = std::chrono::milliseconds(10)}));
    store_->Adopt(device_);
  }
  ~BadDisk() override {
    Set(Disk::kWell);
    store_.reset();
    vfs_->xSetSystemCall(vfs_, nullptr, nullptr);
  }

  static void Set(Disk state) {
    disk = state;
    disk.notify_all();
  }
  void RunUntil(const std::string& what, const std::function<bool()>& condition) {
    WaitUntil(what, [&] {
      loop_.restart();
      loop_.poll();
      return condition();
    });
  }
  // Reports of 10 us each, half an hour apart.
  void Report(int count) {
    for (int i = 0; i < count; ++i, now_ += 1800) {
      device_.OnReport({.position = {1, ++sent_},
                        .covers = {now_ * kUsPerSecond, now_ * kUsPerSecond},
                        .usage = {{{5}, {10}}}});
    }
    RunUntil("all are counted", [this] { return device_.position().number == sent_; });
    EXPECT_EQ(device_.ledger().total_time_us(), 10 * sent_);
  }

  sqlite3_vfs* vfs_ = sqlite3_vfs_find(nullptr);
  TempDir dir_;
  Loop loop_;
  FedDevice fed_;
  Device& device_ = fed_.device;
  std::unique_ptr<Store> store_;
  int64_t now_ = 1'740'787'200;
  uint64_t sent_ = 0;
};

TEST_P(BadDisk, IsReportedAndCaughtUpWith) {
  Report(100);
  Set(GetParam());
  Report(100);
  EXPECT_THAT(store_->problem(), HasSubstr(GetParam() == Disk::kHung ? "not answer" : "I/O error"));
  Report(100);
  Set(Disk::kWell);
  RunUntil("it saves again", [this] { return store_->problem().empty(); });
  Report(100);
  store_.reset();  // As in a kill: no last checkpoint.

  const StoredDevices devices = Must(History(Must(StateFile::Claim(dir_.path()))).Load({}));
  EXPECT_EQ(devices.at(0).record.number(), 400u);
  EXPECT_EQ(devices.at(0).totals.value().ledger.total_time_us(), 4000u);
  EXPECT_EQ(TimesOfHistory(BillOfFile(dir_ / "state.db").first), (UidTimes{{5, 4000}}));
}

INSTANTIATE_TEST_SUITE_P(Writes, BadDisk, testing::Values(Disk::kHung, Disk::kFailing),
                         [](const auto& test) {
                           return test.param == Disk::kHung ? "Hang" : "Fail";
                         });

}  // namespace
}  // namespace accelstat
