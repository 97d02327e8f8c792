#pragma once

#include "daemon/blocking_thread.h"
#include "daemon/faces/socket/connection.h"

namespace accelstat {

// Sends a reply whose pages are made on a thread. The next page is made only when the connection
// has taken the last. So a stream whose client has left does no more work. Each uid has one page in
// the thread's queue at most, so uids take turns however many streams they have.
class PageStream : public std::enable_shared_from_this<PageStream> {
 public:
  // Fills in a page, and returns whether more follow. It must own all that it uses.
  using MakePage = std::function<absl::StatusOr<bool>(accel::v1::Response&)>;

  // Holds back the connection's later requests until the last page.
  PageStream(BlockingThread& thread, Connection& connection, uint64_t id, Lease lease)
      : thread_(thread),
        connection_(connection.weak_from_this()),
        id_(id),
        lease_(std::move(lease)) {
    connection.Pause();
  }

  void Start(MakePage make) {
    make_ = std::make_shared<MakePage>(std::move(make));
    MakeNext();
  }

  // Ends the reply with an error.
  void Fail(const absl::Status& why) {
    Send(std::make_shared<accel::v1::Response>(StatusResponse(id_, why)));
  }

 private:
  void MakeNext() {
    // Nothing else keeps a paused connection alive.
    const std::shared_ptr<Connection> connection = connection_.lock();
    if (!connection) return;
    Budget& budget = connection->budget();
    if (budget.Spent(Item::kQuery)) {
      return budget.WhenFree(Item::kQuery, 0,
                             [self = shared_from_this(), connection] { self->MakeNext(); });
    }
    turn_ = budget.Overdraw({.item = Item::kQuery});
    const auto page = std::make_shared<accel::v1::Response>();
    const auto make = [make = make_, page]() -> absl::Status {
      ACCEL_ASSIGN(const bool more, (*make)(*page));
      page->set_more(more);
      return absl::OkStatus();
    };
    thread_.Run(make, [self = shared_from_this(), connection, page](const absl::Status& status) {
      self->turn_ = {};
      status.ok() ? self->Send(page) : self->Fail(status);
    });
  }

  void Send(const std::shared_ptr<accel::v1::Response>& page) {
    const std::shared_ptr<Connection> connection = connection_.lock();
    if (!connection) return;
    page->set_id(id_);
    const bool last = !page->more();
    connection->SendPages(id_, [self = shared_from_this(), page](accel::v1::Response& out) {
      out.Swap(page.get());
      if (out.more()) self->MakeNext();
      return false;
    });
    if (last) connection->Resume(nullptr);
  }

  BlockingThread& thread_;
  std::weak_ptr<Connection> connection_;
  uint64_t id_;
  Lease lease_, turn_;
  std::shared_ptr<MakePage> make_;
};

}  // namespace accelstat
