#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "firmware-sim/workload/scenario.h"

namespace accelstat {

// The networks of one scenario, each loaded once however many tenants name it.
class NetworkPool {
 public:
  // Relative paths start at `folder`. Without one there are only built-in networks, and no file is
  // ever opened.
  explicit NetworkPool(std::optional<std::string> folder, const Chip& chip = Janeiro())
      : folder_(std::move(folder)), chip_(chip) {}

  // A network's warnings are appended when it is first loaded.
  absl::StatusOr<std::shared_ptr<const Network>> Get(const std::string& name,
                                                     NetworkOptions options,
                                                     std::vector<std::string>& warnings);

  // A key is the name, followed by the options if there are any.
  using ByName = std::map<std::string, std::shared_ptr<const Network>>;
  const ByName& by_name() const { return by_name_; }
  void Add(const std::string& name, std::shared_ptr<const Network> network) {
    by_name_[name] = std::move(network);
  }

 private:
  absl::StatusOr<std::string> Identify(const std::string& name) const;

  std::optional<std::string> folder_;
  const Chip& chip_;
  ByName by_name_;
  ByName loaded_;  // By the result of Identify.
  size_t layers_ = 0;
};

struct ScenarioText {
  std::string toml;
  std::string name;
  std::string folder;  // Where its networks' files are looked up from.
};

// Finds a scenario's text, without parsing it.
absl::StatusOr<ScenarioText> FindScenario(const std::string& name_or_path);

// ParseScenario, with networks from `networks`.
absl::StatusOr<Scenario> ParseScenarioWith(std::string_view toml, std::string_view name,
                                           NetworkPool& networks);

}  // namespace accelstat
