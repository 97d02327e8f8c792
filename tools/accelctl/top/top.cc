#include <fmt/ranges.h>
#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <clocale>
#include <cmath>

#include "proto/base/uid.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/top/layout.h"
#include "tools/accelctl/top/screen.h"

namespace accelstat {
namespace {

absl::StatusOr<std::chrono::nanoseconds> ParseTopInterval(const std::string& text) {
  ACCEL_ASSIGN(const std::chrono::nanoseconds time, ParseSeconds(text));
  if (time >= std::chrono::milliseconds(10) && time <= std::chrono::hours(1)) return time;
  return Invalid("{} is not a time from 10ms to 1h", Quote(text));
}

// Rounded to six decimals.
JsonValue ShareJson(top::Share share) {
  return JsonIf(share.has_value(), std::round(share.value_or(0) * 1e6) / 1e6);
}

JsonValue PoolJson(top::PoolUse pool) {
  if (pool.total_bytes == 0) return nullptr;
  return {{"used_bytes", pool.used_bytes}, {"total_bytes", pool.total_bytes}};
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

JsonValue DeviceJson(const top::DeviceUse& device) {
  JsonValue engines = JsonValue::object();
  for (const auto& [name, share] : device.engines) engines[name] = ShareJson(share);
  return {{"device", MessageJson(device.info)},
          {"busy", ShareJson(device.busy)},
          {"paused", device.paused},
          {"dram", PoolJson(device.dram)},
          {"l1", PoolJson(device.l1)},
          {"engines", engines}};
}

JsonValue UserJson(const top::UserUse& user, UserNames& names) {
  return {{"device", user.device},
          {"uid", user.uid},
          {"name", TextOrNull(names.Of(user.uid))},
          {"share", ShareJson(user.share)},
          {"time_us", JsonIf(user.time_known, user.time_us)},
          {"dram_bytes", JsonIf(!user.real, user.dram_bytes)},
          {"l1_bytes", JsonIf(!user.real, user.l1_bytes)},
          {"memory_bytes", JsonIf(user.memory_known, user.dram_bytes + user.l1_bytes)}};
}

JsonValue ProcessJson(const top::ProcessRow& row, UserNames& names) {
  const accel::v1::ProcessUsage& info = row.info;
  return {{"device", row.device},
          {"pid", info.pid()},
          {"uid", ShownUid(info.uid())},
          {"name", TextOrNull(names.Of(info.uid()))},
          {"command", info.command()},
          {"job", TextOrNull(info.job())},
          {"share", ShareJson(row.share)},
          {"time_us", JsonIf(info.has_time_us(), info.time_us())},
          {"memory_bytes", JsonIf(info.has_memory_bytes(), info.memory_bytes())},
          {"engines", JsonArray(info.engines(), MessageJson)}};
}

void PrintFrameJson(const top::Sample& sample, top::Order order) {
  UserNames names;
  const auto user_json = [&names](const auto* user) { return UserJson(*user, names); };
  const auto process_json = [&names](const auto* row) { return ProcessJson(*row, names); };
  LongJson()
      .AddArray("devices", sample.devices, DeviceJson)
      .AddArray("users", SortUsers(sample, order, names), user_json)
      .AddArray("processes", SortProcesses(sample, order), process_json)
      .End();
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
    if (globals.json) {
      PrintFrameJson(sample, view.order);
    } else {
      fmt::print("{}", FrameText(sample, view));
    }
    return 0;
  };
}

}  // namespace accelstat
