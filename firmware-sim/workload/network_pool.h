// The networks of one scenario, each loaded once however many tenants name it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "firmware-sim/workload/scenario.h"

namespace accelstat {

class NetworkPool {
 public:
  // Relative paths start at `folder`. Without one there are only built-in networks, and no file is
  // ever opened.
  explicit NetworkPool(std::optional<std::string> folder) : folder_(std::move(folder)) {}

  // A network's warnings are appended when it is first loaded.
  absl::StatusOr<std::shared_ptr<const Network>> Get(const std::string& name,
                                                     std::vector<std::string>& warnings);

 private:
  absl::StatusOr<std::string> Identify(const std::string& name) const;

  std::optional<std::string> folder_;
  std::map<std::string, std::shared_ptr<const Network>> loaded_;
  size_t layers_ = 0;
};

// ParseScenario, with networks from `networks`.
absl::StatusOr<Scenario> ParseScenarioWith(std::string_view toml, std::string_view name,
                                           NetworkPool& networks);

}  // namespace accelstat
