#include <poll.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>

#include "proto/base/fd.h"
#include "proto/base/signals.h"
#include "proto/base/time.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/snoop/snoop_text.h"
#include "tools/accelctl/snoop/snooper.h"

namespace accelstat {
namespace {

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
