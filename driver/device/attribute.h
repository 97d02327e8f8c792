// A device's files, as sysfs has attributes: a path, a show and perhaps a store.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "driver/report/identity.h"
#include "proto/base/status.h"

namespace accelstat {

class Device;

// How recent the totals behind an answer must be.
enum class Freshness : uint8_t {
  kAny,     // Whatever there is.
  kMaxAge,  // Within --max-age, unless the firmware is slow to answer.
  kNow,     // Asked for after the call, unless the firmware is slow to answer.
  kExact,   // Asked for after the call, however long that takes.
};

struct Attribute {
  std::string path;  // Below the device's folder.
  std::function<std::string()> show;
  std::function<void()> clear;  // Empty if the file is read-only.
  Freshness freshness = Freshness::kMaxAge;
  std::function<void()> after_read;   // What a read of the file itself sets off.
  std::function<uint64_t()> version;  // For long files: changes whenever `show` would.

  // For a file that depends on its reader. `show` is then what anyone may see, or empty.
  std::function<std::string(const Viewer&)> show_to;
  // In place of `show` where nobody asks for the text: it changes with the device alone, and not
  // with reads or the wall clock.
  std::function<std::string()> show_steady;

  // A file that can be long can also be made in pieces, all from one instant. Each call appends
  // one, and returns whether more follow.
  using Pieces = std::function<bool(std::string&)>;
  std::function<Pieces()> pieces;
  std::function<bool()> is_long;

  // Readers of the same state share one text.
  std::shared_ptr<const std::string> Text(const Viewer& viewer = {}) const;
  // The shared text if `version` shows that it is up to date, and else null.
  std::shared_ptr<const std::string> Current() const;
  // Makes `text` the shared one.
  std::shared_ptr<const std::string> Share(std::string text, uint64_t its_version) const;

  mutable std::weak_ptr<const std::string> shared_text;
  mutable uint64_t shared_version = 0;
};

using Attributes = std::vector<Attribute>;

inline constexpr std::string_view kUsageFolder = "usage/";
inline constexpr std::string_view kSensorFolder = "hwmon/";

// All files of a device, as driver/files/ defines them. They keep a reference to it.
Attributes DeviceAttributes(Device& device);

// By path, or by bare name for a usage file.
absl::StatusOr<const Attribute*> FindAttribute(const Attributes& attributes, std::string_view name);

}  // namespace accelstat
