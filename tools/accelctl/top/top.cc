#include <fmt/ranges.h>
#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <clocale>

#include "proto/base/uid.h"
#include "proto/formats/json.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/top/layout.h"
#include "tools/accelctl/top/screen.h"

namespace accelstat {
namespace {

absl::StatusOr<std::chrono::nanoseconds> ParseTopInterval(const std::string& text) {
  ACCEL_ASSIGN(const std::chrono::nanoseconds time, ParseSeconds(text));
  if (time >= std::chrono::milliseconds(10) && time <= std::chrono::hours(1)) return time;
  return Invalid("{} is not a time from 10ms to 1h", Quote(text));
}

std::string ShareJson(top::Share share) { return share ? fmt::format("{:.6f}", *share) : "null"; }

std::string PoolJson(top::PoolUse pool) {
  if (pool.total_bytes == 0) return "null";
  return fmt::format(R"({{"used_bytes":{},"total_bytes":{}}})", pool.used_bytes, pool.total_bytes);
}

// One frame, for a pipe or a script.
std::string FrameText(const top::Sample& sample, const top::View& view) {
  UserNames names;
  const top::Page page = top::LayOut(sample, SortUsers(sample, view.order, names), "", view,
                                     [&](int64_t uid) { return names.Of(uid); });
  std::string text;
  for (const top::Line& line : page.lines) {
    std::string joined;
    for (const top::Span& span : line) joined += span.text;
    text += joined.substr(0, joined.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string DeviceJson(const top::DeviceUse& device) {
  const std::string engines = JoinEach(device.engines, ",", [](const auto& engine) {
    return JsonString(engine.first) + ":" + ShareJson(engine.second);
  });
  return fmt::format(R"({{"device":{},"busy":{},"paused":{},"dram":{},"l1":{},"engines":{{{}}}}})",
                     ToJson(device.info), ShareJson(device.busy), device.paused,
                     PoolJson(device.dram), PoolJson(device.l1), engines);
}

std::string UserJson(const top::UserUse& user, UserNames& names) {
  return fmt::format(R"({{"device":{},"uid":{},"name":{},"share":{},"time_us":{},"dram_bytes":{},)"
                     R"("l1_bytes":{},"memory_bytes":{}}})",
                     user.device, user.uid, JsonStringOrNull(names.Of(user.uid)),
                     ShareJson(user.share), JsonNumber(user.time_known, user.time_us),
                     JsonNumber(!user.real, user.dram_bytes), JsonNumber(!user.real, user.l1_bytes),
                     JsonNumber(user.memory_known, user.dram_bytes + user.l1_bytes));
}

std::string ProcessJson(const top::ProcessRow& row, UserNames& names) {
  const accel::v1::ProcessUsage& info = row.info;
  return fmt::format(
      R"({{"device":{},"pid":{},"uid":{},"name":{},"command":{},"job":{},"share":{},)"
      R"("time_us":{},"memory_bytes":{},"engines":[{}]}})",
      row.device, info.pid(), ShownUid(info.uid()), JsonStringOrNull(names.Of(info.uid())),
      JsonString(info.command()), JsonStringOrNull(info.job()), ShareJson(row.share),
      JsonNumber(info.has_time_us(), info.time_us()),
      JsonNumber(info.has_memory_bytes(), info.memory_bytes()),
      JoinEach(info.engines(), ",", ToJson));
}

std::string FrameJson(const top::Sample& sample, top::Order order) {
  UserNames names;
  const std::string users = JoinEach(SortUsers(sample, order, names), ",",
                                     [&](const auto* user) { return UserJson(*user, names); });
  const std::string processes = JoinEach(SortProcesses(sample, order), ",",
                                         [&](const auto* row) { return ProcessJson(*row, names); });
  return fmt::format("{{\"devices\":[{}],\"users\":[{}],\"processes\":[{}]}}\n",
                     JoinEach(sample.devices, ",", DeviceJson), users, processes);
}

int PlainWidth() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Run DeclareTop(Options& options) {
  struct Args {
    std::chrono::nanoseconds interval = std::chrono::seconds(1);
    top::Order order;
    bool once = false;
  };
  const auto args = std::make_shared<Args>();
  options.Parsed("--interval", "TIME", args->interval, ParseTopInterval,
                 "Between samples. Default: 1s");
  options.Parsed("--sort", "KEY", args->order.key, top::ParseSortKey,
                 fmt::format("{}. Default: share", fmt::join(top::kSortNames, ", ")));
  options.Flag("--once", args->once, "Print one plain frame after one interval, as into a pipe");
  return [args](const Globals& globals) -> absl::StatusOr<int> {
    std::setlocale(LC_CTYPE, "");
    top::View view{.unicode = std::string_view(nl_langinfo(CODESET)) == "UTF-8",
                   .order = args->order};
    ACCEL_ASSIGN(Client client, globals.Connect());
    top::RatesByDevice rates;
    ACCEL_ASSIGN(top::Sample sample, top::TakeSample(globals, client, rates));
    if (!args->once && !globals.json && top::HasScreen()) {
      // If exported, these would fix the screen's size. Unset them before starting a thread.
      unsetenv("LINES");
      unsetenv("COLUMNS");
      const top::Sampler sampler(globals, std::move(client), std::move(rates), std::move(sample),
                                 args->interval);
      return top::RunScreen(sampler, view);
    }
    std::this_thread::sleep_for(args->interval);
    ACCEL_ASSIGN(sample, top::TakeSample(globals, client, rates));
    for (const top::DeviceUse& device : sample.devices) WarnIfStale(device.info);
    view.width = PlainWidth();
    fmt::print("{}", globals.json ? FrameJson(sample, view.order) : FrameText(sample, view));
    return 0;
  };
}

}  // namespace accelstat
