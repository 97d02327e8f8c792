// Runs the real `accelctl` on networks, in a folder of its own.
#pragma once

#include <nlohmann/json.hpp>

#include "proto/base/text.h"
#include "tests/support/process.h"

namespace accelstat {

class SimNetwork : public testing::Test {
 protected:
  Outcome Accelctl(const std::string& arguments) {
    return Shell(fmt::format("cd {} && accelctl {}", ShellQuote(dir_.path()), arguments));
  }
  nlohmann::json JsonOf(const std::string& arguments) {
    const Outcome outcome = Accelctl(arguments + " --json");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }
  Outcome Sim(const std::string& arguments) { return Accelctl("sim " + arguments); }
  nlohmann::json SimJson(const std::string& arguments) { return JsonOf("sim " + arguments); }

  // "name begin+length" for each span, by the name of its track.
  std::map<std::string, std::vector<std::string>> Spans(const std::string& file) {
    std::map<int, std::string> tracks;
    std::map<std::string, std::vector<std::string>> spans;
    for (const nlohmann::json& event : nlohmann::json::parse(Slurp(dir_ / file))) {
      if (event["name"] == "thread_name") tracks[event["tid"]] = event["args"]["name"];
      if (event["ph"] != "X") continue;
      spans[tracks.at(event["tid"])].push_back(fmt::format(
          "{} {}+{}", event["name"].get<std::string>(), event["ts"].dump(), event["dur"].dump()));
    }
    return spans;
  }

  void SetUp() override {
    // On 4x4 ws: two folds of 2*4 + 4 + 10 - 2 = 20 cycles, then one of 12; each layer less one.
    dir_.Write("net.csv", "Layer,M,N,K\nfirst,10,3,6\nsecond,2,4,4\n");
    dir_.Write("os.cfg", "ArrayHeight: 2\nArrayWidth: 3\nDataflow: os\nSparsitySupport: true\n");
  }

  TempDir dir_;
};

}  // namespace accelstat
