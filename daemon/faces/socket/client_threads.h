#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "daemon/loop.h"
#include "driver/runtime/budget.h"
#include "proto/base/fd.h"

namespace accelstat {

// The threads that make calls on clients' descriptors. Such a call can block for ever, so each
// thread shares ownership of this object and may outlive the loop.
class ClientThreads : public std::enable_shared_from_this<ClientThreads> {
 public:
  explicit ClientThreads(Loop& loop) : loop_(&loop) {}
  // Waits up to a second for the threads, then abandons them. Post does nothing afterwards.
  void Shutdown();

  bool HasRoom(uid_t uid);
  // False if no thread could be started.
  bool Start(uid_t uid, std::function<void()> work);
  // Closing a socket closes the descriptors that wait unread in it, which can block. So a socket
  // with unread bytes is closed by a thread of its client's uid.
  void CloseSocket(uid_t uid, Fd socket);
  void Post(std::function<void()> action);

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  Loop* loop_;
  std::map<uid_t, size_t> running_;
  std::map<uid_t, std::vector<Fd>> closing_;  // An entry means that its thread runs.
};

}  // namespace accelstat
