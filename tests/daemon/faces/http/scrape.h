// A daemon on loopback, and what it serves.
#pragma once

#include "proto/base/text.h"
#include "tests/e2e/harness/harness.h"

namespace accelstat {

// The text of each value, by name and labels.
using Samples = std::map<std::string, std::string>;

inline Samples ParseSamples(const std::string& text) {
  Samples samples;
  for (const std::string_view line : Split(text, '\n')) {
    if (line.empty() || line[0] == '#') continue;
    const size_t space = line.rfind(' ');
    EXPECT_TRUE(samples.emplace(line.substr(0, space), line.substr(space + 1)).second) << line;
  }
  return samples;
}

inline uint64_t Microseconds(const std::string& seconds) {
  const auto parts = Split(seconds, '.');
  std::string fraction(parts.size() > 1 ? parts[1] : "");
  fraction.resize(6, '0');
  return ParseInteger<uint64_t>(std::string(parts[0]) + fraction).value();
}

inline std::map<std::string, uint64_t> UidSeriesTimes(const Samples& samples) {
  std::map<std::string, uint64_t> times;
  for (const auto& [series, value] : samples) {
    if (!series.starts_with("accel_uid_time_seconds_total{device=\"0\"")) continue;
    times[std::string(Split(series, '"')[3])] = Microseconds(value);
  }
  return times;
}

class HttpDaemon : public TestDaemon {
 public:
  explicit HttpDaemon(const std::string& args, const std::string& listen = "localhost:0",
                      const std::string& prefix = "")
      : TestDaemon("--listen " + ShellQuote(listen) + " " + args, prefix) {}

  std::string address() const {
    const std::string out = process().out();
    const size_t start = out.find("http://") + 7;
    return out.substr(start, out.find('/', start) - start);
  }
  uint16_t port() const { return ParseInteger<uint16_t>(Split(address(), ':').back()).value(); }
  std::string Curl(const std::string& path, const std::string& flags = "") const {
    return Output(fmt::format("curl -sSg --noproxy '*' {} 'http://{}{}'", flags, address(), path));
  }
  std::string Code(const std::string& path, const std::string& flags = "") const {
    return Curl(path, "-o /dev/null -w '%{http_code}' " + flags);
  }
  Samples Scrape() const { return ParseSamples(Curl("/metrics", "-f")); }
};

}  // namespace accelstat
