// The files of what tpu_usage has no room for: jobs, engines, energy, and what the device is.
#include "driver/files/attributes.h"
#include "proto/base/uid.h"

namespace accelstat {
namespace {

// The name is last, since it may hold blanks.
std::string ShowJobs(const Device& device, const Viewer& viewer) {
  std::string text;
  for (const auto& [account, amount] : device.ledger().jobs().ShownTo(viewer)) {
    text +=
        fmt::format("{} {} {} {}\n", ShownUid(account.uid), amount.time_us,
                    device.sensors().energy ? std::to_string(amount.energy_uj) : "-", account.job);
  }
  return text;
}

std::string ShowEngines(const Ledger& ledger) {
  std::string text;
  for (const auto& [name, time_us, capacity] : ledger.engines()) {
    text += fmt::format("{} {} {}\n", time_us, capacity, name);
  }
  return text;
}

std::string ShowAbout(const Device& device) {
  std::string text =
      fmt::format("source {}\nchip {}\n", device.info().kind, device.ledger().chip().name);
  if (!device.info().id.empty()) text += fmt::format("id {}\n", device.info().id);
  for (const auto& [figure, basis] : kFigures) {
    text += fmt::format("{} {}\n", figure, BasisName(device.condition().bases.*basis));
  }
  for (const std::string& note : device.condition().notes) text += fmt::format("note {}\n", note);
  return text;
}

}  // namespace

Attributes AccountAttributes(const Device& device) {
  Attributes all = {
      {.path = "about", .show = [&device] { return ShowAbout(device); }},
      {.path = "accounts/jobs",
       .show = [&device] { return ShowJobs(device, kPublic); },
       .version = [&device] { return device.ledger().jobs().version(); },
       .show_to = [&device](const Viewer& viewer) { return ShowJobs(device, viewer); }}};
  if (device.info().chip->real) {
    all.push_back(
        {.path = "accounts/engines", .show = [&device] { return ShowEngines(device.ledger()); }});
  }
  if (device.sensors().energy) {
    all.push_back({.path = "accounts/idle_energy_uj", .show = [&device] {
                     return fmt::format("{}\n", device.ledger().idle_energy_uj());
                   }});
  }
  return all;
}

}  // namespace accelstat
