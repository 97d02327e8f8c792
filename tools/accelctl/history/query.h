// What the commands that read the history share: its range and its prices, and asking for it.
#pragma once

#include "daemon/bills/zone.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/history/prices.h"
#include "tools/accelctl/history/saved_history.h"

namespace accelstat {

class HistoryQuery {
 public:
  // This must outlive the options.
  void Declare(Options& options);
  // Call it once, before Ask. It gives an exit status if the options are wrong.
  absl::StatusOr<std::optional<int>> Open(const Globals& globals);

  // With the range, the user and the prices of the options.
  const accel::v1::HistoryRequest& request() const { return request_; }
  absl::Status Ask(const accel::v1::HistoryRequest& request, const OnHistoryPage& on_page);
  absl::StatusOr<accel::v1::History> AskWhole(const accel::v1::HistoryRequest& request);

  const Zone& zone() const { return zone_; }
  const std::optional<PriceList>& prices() const { return prices_; }
  std::vector<std::string> inputs() const;

  // What a reader must know about an answer with this last page and this sum of its rows.
  std::vector<std::string> Caveats(const accel::v1::History& last,
                                   const accel::v1::HistoryRow& total, int most_gaps = 8) const;

 private:
  absl::Status SetRange(int64_t now);
  absl::Status ChooseUser();
  absl::Status ChooseDevice(const accel::v1::DeviceList& list);

  std::string since_, until_, user_, fleet_, prices_path_;
  std::vector<std::string> states_;
  Zone zone_;
  std::optional<PriceList> prices_;
  Globals globals_;
  std::optional<Client> client_;
  std::optional<SavedHistory> saved_;
  accel::v1::HistoryRequest request_;
};

std::string LateHostText(const accel::v1::LateHost& host, absl::TimeZone zone);
absl::StatusOr<std::string> ParseJobName(const std::string& text);

}  // namespace accelstat
