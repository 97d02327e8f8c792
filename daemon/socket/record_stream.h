#pragma once

#include "daemon/socket/connection.h"
#include "driver/device.h"

namespace accelstat {

// Sends a client a recording of one device, as RecordChunks with the id of its request.
class RecordStream {
 public:
  // It stops without a word when it is destroyed, which is before `connection` is.
  static absl::StatusOr<std::shared_ptr<RecordStream>> Start(Loop&, Connection&, Device&,
                                                             const accel::v1::Request&) {
    return absl::UnimplementedError("recording");
  }

  // Takes a last sample, and then sends the end of the recording.
  void Finish() {}
  bool finished() const { return true; }
};

}  // namespace accelstat
