// The tables of state.db. docs/reference/state-format.md describes them for users.
#pragma once

#include "daemon/store/sql.h"

namespace accelstat {

inline constexpr int64_t kApplicationId = 0x41435354;  // "ACST"
inline constexpr int64_t kStateVersion = 3;

// SQLite does not notice a changed byte in a value, so each row of `usage` carries this. The
// modulus is prime, so no change to one byte goes unseen.
#define ACCEL_USAGE_CHECKSUM                                                                   \
  "(start_unix_s + seconds + uid + job + device + time_us + ifnull(energy_uj, 1) + time_basis" \
  " + unmetered + held_us + held_share_us + memory_mib_s + peak_memory_bytes + unheld_time_us" \
  " + first_second + last_second) % 32749"

#define ACCEL_GAP_CHECKSUM "(device + start_unix_s + end_unix_s + length(cause)) % 32749"

// In an empty database.
absl::Status CreateTables(Sql& sql);

}  // namespace accelstat
