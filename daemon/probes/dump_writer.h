#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "accel/v1/accel.pb.h"
#include "daemon/loop.h"
#include "proto/base/fd.h"

namespace accelstat {

// Lets threads that may be stuck for good call back into a loop that may be gone.
class DumpThreads {
 public:
  static constexpr size_t kMaxPerUid = 128;

  explicit DumpThreads(Loop& loop) : loop_(&loop) {}
  // Waits a little for the threads, and then leaves them to it.
  void Shutdown();

  bool HasRoom(uid_t uid);
  void Begin(uid_t uid);
  void End(uid_t uid);
  void Post(std::function<void()> action);

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  Loop* loop_;
  std::map<uid_t, size_t> running_;
};

// Streams a context's probe results into a file that its client opened. The file is complete JSON
// after every run, so there is nothing to finish, whoever dies.
//
// A client's descriptor can block any call on it, close included, so each has a thread to itself
// from the moment it arrives. That thread ends after this does.
class DumpWriter {
 public:
  using Done = std::function<void(const absl::Status&)>;

  DumpWriter(std::shared_ptr<DumpThreads> threads, uid_t uid, std::vector<Fd> received);
  DumpWriter(const DumpWriter&) = delete;
  ~DumpWriter();

  // `mount` is the daemon's own, or empty. Callbacks come on the loop, in order.
  void Open(const std::string& mount, uint64_t context, accel::v1::SetProbesRequest probes,
            Done done);
  void Write(std::vector<uint64_t> values, Done done);

 private:
  class File;
  struct Shared;
  void Queue(std::function<absl::Status(File&)> work, Done done);

  std::shared_ptr<Shared> shared_;
};

}  // namespace accelstat
