// What a host sends in one call of the server's function `send`.
#pragma once

#include <nlohmann/json.hpp>

#include "daemon/bills/row_names.h"
#include "daemon/bills/scope.h"
#include "daemon/fleet/postgres.h"
#include "proto/formats/json.h"

namespace accelstat {

class FleetPage {
 public:
  // It is taken only if `previous` is the token of the last page that the server took.
  FleetPage(const std::string& uuid, int64_t previous, int64_t token, const BillScope& devices,
            int64_t reached_unix_us);

  // `line` has its names, and a stored period. `minutes` has the parts that are stored apart.
  void AddRow(uint32_t slot, int32_t process_uid, const BillLine& line,
              const accel::v1::History& minutes = {});
  void AddGap(const GapRow& gap, bool of_all_devices = false);
  void SetBoot(uint64_t boot_id) { json_["boot"] = static_cast<int64_t>(boot_id); }
  // The rows are from before the state had its present id.
  void SetEarlierEra(JsonValue era) { json_["earlier"] = std::move(era); }
  // With this page the server has all usage up to then.
  void SetComplete(int64_t unix_s) { json_["complete"] = unix_s; }

  size_t rows() const { return rows_; }
  // When the server took it, by the server's clock, or nothing if it refused it.
  absl::StatusOr<std::optional<int64_t>> Send(Postgres& server) const;

 private:
  size_t PlaceOf(const char* list, JsonValue texts);

  JsonValue json_;
  std::map<std::string, size_t> places_;
  std::string parts_;
  size_t rows_ = 0;
};

// As the server's functions take it.
JsonValue EraJson(const std::vector<Era>& eras, const Era& era);
// An entry of a device's list `holding`.
inline std::string HolderText(int32_t uid, std::string_view job) {
  return fmt::format("{} {}", uid, job);
}

}  // namespace accelstat
