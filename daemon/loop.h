// The one event loop. Naming its executor type spares Asio's type-erased one, which is slower.
#pragma once

#include <utility>
// Asio 1.74 needs <utility> first.
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <functional>

#include "proto/base/time.h"

namespace accelstat {

namespace asio = boost::asio;
using Loop = asio::io_context;
using IoError = boost::system::error_code;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Loop::executor_type>;
using Descriptor = asio::posix::basic_stream_descriptor<Loop::executor_type>;

// Calls back for as long as a descriptor is readable. It does not own the descriptor.
class ReadWatch {
 public:
  ReadWatch(Loop& loop, std::function<void()> on_readable)
      : descriptor_(loop), on_readable_(std::move(on_readable)) {}
  ~ReadWatch() { Stop(); }

  void Start(int fd) {
    descriptor_.assign(fd);
    Wait();
  }
  void Stop() {
    ++epoch_;
    if (descriptor_.is_open()) descriptor_.release();
  }

 private:
  void Wait() {
    descriptor_.async_wait(Descriptor::wait_read, [this, epoch = epoch_](IoError error) {
      if (error || epoch != epoch_) return;
      on_readable_();
      if (epoch == epoch_) Wait();
    });
  }

  Descriptor descriptor_;
  std::function<void()> on_readable_;
  uint64_t epoch_ = 0;  // A wait that had already fired cannot be cancelled.
};

inline void After(Timer& timer, Clock::duration delay, std::function<void()> action) {
  timer.expires_after(delay);
  timer.async_wait([action = std::move(action)](IoError error) {
    if (!error) action();
  });
}

}  // namespace accelstat
