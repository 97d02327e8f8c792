#pragma once

#include "daemon/loop.h"
#include "driver/device/device.h"
#include "proto/abi/mapped_page.h"

namespace accelstat {

// Keeps a device's mapped snapshot within --max-age, for as long as someone holds this.
class Publisher final : public Tap, public std::enable_shared_from_this<Publisher> {
 public:
  static absl::StatusOr<std::shared_ptr<Publisher>> Create(Loop& loop, Device& device);
  Publisher(Loop& loop, Device& device, Fd memory, mapped::Page* page)
      : device_(device), timer_(loop), memory_(std::move(memory)), page_(page) {}
  ~Publisher() override;

  int fd() const { return memory_.get(); }

  void OnSample() override;

 private:
  void Tick();

  Device& device_;
  Timer timer_;
  Fd memory_;
  mapped::Page* page_;
};

}  // namespace accelstat
