#include <fmt/ranges.h>
#include <poll.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>

#include "accel/v1/accel.pb.h"
#include "proto/base/fd.h"
#include "proto/base/signals.h"
#include "proto/base/text.h"
#include "proto/base/time.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/snoop/snooper.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

// By snoop_kind.
constexpr const char* kEventNames[] = {
    "job", "mailbox", "read", "buffer_accepted", "buffer_rejected", "allocate", "free"};
constexpr const char* kHistogramKeys[] = {"jobs", "mailbox", "reads"};
constexpr const char* kHistogramTitles[] = {"Jobs", "Mailbox round trips", "File reads"};

uint64_t SlotStart(size_t slot) { return slot == 0 ? 0 : uint64_t{1} << slot; }
uint64_t SlotEnd(size_t slot) { return UINT64_MAX >> (SNOOP_SLOTS - 1 - slot); }
std::string Duration(uint64_t ns) { return FormatDurationNs(static_cast<double>(ns)); }

std::string Whose(uint32_t uid) {
  if (uid == SNOOP_NO_UID) return "";
  const std::string name = Printable(UserName(uid));
  return fmt::format(" of uid {}{}", uid, name.empty() ? "" : " (" + name + ")");
}

std::string Bars(const snoop_histogram& histogram) {
  constexpr uint64_t kWidth = 40;
  const uint64_t most = *std::max_element(histogram.slots, histogram.slots + SNOOP_SLOTS);
  Table table("rrrl", {"FROM", "TO", "COUNT", ""});
  uint64_t shown = 0;
  for (size_t slot = 0; slot < SNOOP_SLOTS && shown < histogram.count && most > 0; ++slot) {
    const uint64_t count = histogram.slots[slot];
    shown += count;
    if (shown == 0) continue;
    table.Add({Duration(SlotStart(slot)), Duration(SlotEnd(slot)), std::to_string(count),
               std::string((count * kWidth + most - 1) / most, '#')});
  }
  return table.Text();
}

// What is particular to the event's kind.
JsonValue Details(const snoop_event& event) {
  const auto& [a, b, c] = event.values;
  switch (event.kind) {
    case SNOOP_JOB:
      return {{"id", a}, {"status", absl::StatusCodeToString(static_cast<absl::StatusCode>(b))}};
    case SNOOP_MAILBOX:
      return {{"seq", a}, {"command", b}, {"answer", c}};
    case SNOOP_READ:
      return {{"file", Printable({event.name, strnlen(event.name, sizeof(event.name))})},
              {"bytes", a}};
    case SNOOP_ACCEPTED:
      return {{"device", a}, {"records", b}, {"version", c}};
    case SNOOP_REJECTED:
      return {{"device", a}, {"fault", b}};
    default:
      return {
          {"type", accel::v1::BufferType_Name(static_cast<int>(a))}, {"address", b}, {"bytes", c}};
  }
}

std::string HistogramsText(const std::vector<Latencies>& all) {
  std::vector<std::string> parts;
  for (const uint32_t kind : {SNOOP_JOB, SNOOP_MAILBOX, SNOOP_READ}) {
    const size_t before = parts.size();
    for (const auto& [key, histogram] : all) {
      if (key.kind != kind || histogram.count == 0) continue;
      parts.push_back(fmt::format("{}{}: {}, mean {}\n{}", kHistogramTitles[kind], Whose(key.uid),
                                  histogram.count, Duration(histogram.sum_ns / histogram.count),
                                  Bars(histogram)));
    }
    if (parts.size() == before) parts.push_back(fmt::format("{}: none\n", kHistogramTitles[kind]));
  }
  return fmt::format("{}", fmt::join(parts, "\n"));
}

std::string HistogramsJson(const std::vector<Latencies>& all, uint64_t duration_ns,
                           uint64_t dropped) {
  JsonValue json = {{"duration_ns", duration_ns}, {"dropped", dropped}};
  for (const char* key : kHistogramKeys) json[key] = JsonValue::array();
  for (const auto& [key, histogram] : all) {
    JsonValue& row = json[kHistogramKeys[key.kind]].emplace_back();
    if (key.uid != SNOOP_NO_UID) row["uid"] = key.uid;
    row["count"] = histogram.count;
    row["sum_ns"] = histogram.sum_ns;
    JsonValue& buckets = row["buckets"] = JsonValue::array();
    for (size_t slot = 0; slot < SNOOP_SLOTS; ++slot) {
      if (histogram.slots[slot] == 0) continue;
      buckets.push_back({{"min_ns", SlotStart(slot)},
                         {"max_ns", SlotEnd(slot)},
                         {"count", histogram.slots[slot]}});
    }
  }
  return JsonText(json) + "\n";
}

// Times are counted from `start_ns`.
std::string EventText(const snoop_event& event, uint64_t start_ns) {
  std::string line = fmt::format("{:.6f}s {}", static_cast<double>(event.time_ns - start_ns) / 1e9,
                                 kEventNames[event.kind]);
  if (event.uid != SNOOP_NO_UID) line += fmt::format(" uid={}", event.uid);
  const JsonValue details = Details(event);
  for (const auto& field : details.items()) {
    const JsonValue& value = field.value();
    line += fmt::format(" {}={}", field.key(),
                        value.is_string() ? value.get<std::string>() : JsonText(value));
  }
  if (event.kind <= SNOOP_READ) line += " in " + Duration(event.latency_ns);
  return line + "\n";
}

std::string EventJson(const snoop_event& event, uint64_t start_ns) {
  JsonValue json = {{"event", kEventNames[event.kind]}, {"time_ns", event.time_ns - start_ns}};
  if (event.uid != SNOOP_NO_UID) json["uid"] = event.uid;
  json.update(Details(event));
  if (event.kind <= SNOOP_READ) json["latency_ns"] = event.latency_ns;
  return JsonText(json) + "\n";
}

struct SnoopArgs {
  std::optional<std::chrono::nanoseconds> duration;
  std::optional<uint32_t> uid;
  bool events = false;
};

absl::StatusOr<uint32_t> ParseUser(const std::string& text) {
  const std::optional<uint32_t> number = ParseInteger<uint32_t>(text);
  if (number && *number != SNOOP_NO_UID) return *number;
  if (const passwd* user = getpwnam(text.c_str())) return user->pw_uid;
  return Invalid("{} is neither a uid nor a user's name", Quote(text));
}

absl::StatusOr<pid_t> FindDaemon(const Globals& globals) {
  ACCEL_ASSIGN(const Client client, globals.Connect());
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(client.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return SystemError("cannot ask the socket for the daemon's pid");
  }
  if (peer.pid > 0) return peer.pid;
  return absl::FailedPreconditionError(
      "the daemon is outside this pid namespace; run snoop where the daemon runs");
}

// Until the deadline, a signal or the daemon's exit.
absl::Status Listen(Snooper& snooper, const Fd& signals, const Fd& daemon,
                    Clock::time_point deadline) {
  pollfd waits[] = {{snooper.events_fd(), POLLIN}, {signals.get(), POLLIN}, {daemon.get(), POLLIN}};
  for (Clock::time_point now; (now = Clock::now()) < deadline;) {
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
        std::min<Clock::duration>(deadline - now, std::chrono::hours(1)));
    if (poll(waits, std::size(waits), static_cast<int>(wait.count())) < 0 && errno != EINTR) {
      return SystemError("cannot wait for events");
    }
    if (waits[2].revents != 0) fmt::print(stderr, "accelctl: the daemon has exited\n");
    if (waits[1].revents != 0 || waits[2].revents != 0) break;
    snooper.Deliver();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      return SystemError("cannot write the output");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int> Snoop(const Globals& globals, const SnoopArgs& args) {
  if (globals.device) return WrongUsage("snoop traces the whole daemon; leave out --device");
  ACCEL_ASSIGN(const std::unique_ptr<Snooper> snooper, Snooper::Create());
  ACCEL_ASSIGN(const pid_t pid, FindDaemon(globals));
  const Fd daemon(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!daemon) return SystemError("cannot watch the daemon, process {}", pid);
  ACCEL_ASSIGN(const Fd signals, SignalFd({SIGINT, SIGTERM}));

  // Taken before attaching, so that no event is earlier. Events use the same clock.
  const uint64_t origin_ns = ToNs(Clock::now().time_since_epoch());
  uint64_t streamed = 0;
  // Not fmt::print, which would throw through libbpf.
  const auto print = [&](const snoop_event& event) {
    if (globals.json) {
      std::fputs(EventJson(event, origin_ns).c_str(), stdout);
    } else {
      std::fputs(EventText(event, origin_ns).c_str(), stdout);
    }
    ++streamed;
  };
  ACCEL_TRY(snooper->Attach(pid, args.uid, args.events ? Snooper::OnEvent(print) : nullptr));
  const Clock::time_point start = Clock::now();
  fmt::print(stderr, "accelctl: attached to acceld, process {}; Ctrl-C ends\n", pid);
  ACCEL_TRY(Listen(*snooper, signals, daemon,
                   args.duration ? start + *args.duration : Clock::time_point::max()));
  const uint64_t duration_ns = ToNs(Clock::now() - start);
  ACCEL_TRY(snooper->Detach());

  ACCEL_ASSIGN(const snoop_drops drops, snooper->Drops());
  const uint64_t dropped = drops.by_maps + drops.events;
  if (args.events) {
    while (snooper->Deliver()) {
    }
    if (globals.json) {
      PrintJson({{"event", "end"}, {"events", streamed}, {"dropped", dropped}});
    } else {
      fmt::print("Events: {}, dropped: {}\n", streamed, dropped);
    }
  } else {
    ACCEL_ASSIGN(const std::vector<Latencies> all, snooper->Histograms());
    fmt::print("{}",
               globals.json ? HistogramsJson(all, duration_ns, dropped) : HistogramsText(all));
  }
  if (drops.by_maps > 0) Warn(fmt::format("{} dropped: a kernel map was full", drops.by_maps));
  if (drops.events > 0) {
    Warn(fmt::format("{} dropped: events came faster than they were read", drops.events));
  }
  return 0;
}

}  // namespace

Run DeclareSnoop(Options& options) {
  const auto args = std::make_shared<SnoopArgs>();
  options.Parsed("--duration", "SECONDS", args->duration, ParseSeconds,
                 "Default: until Ctrl-C, or the daemon's exit");
  options.Parsed("--uid", "U|NAME", args->uid, ParseUser, "Only what this user does");
  options.Flag("--events", args->events, "Print a line for each event, and no histograms");
  return [args](const Globals& globals) { return Snoop(globals, *args); };
}

}  // namespace accelstat
