// What is known of jobs and users besides their usage. Each subject has versions in time, since
// users change groups and schedulers use an id again.
#pragma once

#include <map>

#include "accel/v1/accel.pb.h"
#include "daemon/store/sql.h"

namespace accelstat {

inline constexpr size_t kMaxLabelBytes = 256;

struct LabelChange {
  enum Reach : uint8_t {
    kFound,   // From the host's files. It holds for all time, below whatever an admin gives.
    kLatest,  // It corrects the latest version.
    kFromNow,
  };

  std::string subject;  // A job's name, or a UserSubject.
  accel::v1::Labels labels;
  Reach reach = kLatest;
  int64_t unix_s = 0;
};

// No job has such a name, since a job's kind is never empty.
inline std::string UserSubject(int64_t shown_uid) { return fmt::format(":{}", shown_uid); }

// Versions begin on quarters of an hour, so that merging old minutes changes no bill.
absl::Status WriteLabels(Sql& sql, const LabelChange& change);

class LabelVersions {
 public:
  static absl::StatusOr<LabelVersions> Read(std::span<Sql* const> parts,
                                            const std::string& subject);

  // Null if nothing is known. A job's first version also holds for the time before it.
  const accel::v1::Labels* At(int64_t unix_s) const;

 private:
  std::map<int64_t, accel::v1::Labels> versions_;  // By their start. Each includes those before.
};

}  // namespace accelstat
