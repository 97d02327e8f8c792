// `acceld --tree`: the files with no FUSE.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

constexpr char kHeldTree[] = "--idle --speed 0 --poll 1h --tree";

// Each entry with its kind and any link's target, and each file with its text.
std::string Contents(const std::string& folder, const std::string& but) {
  return Output(
      fmt::format("cd {} && find . -name '.accelstat*' -o -printf '%p %y %l\\n' | sort && grep -r "
                  "'' * | grep -vE '{}' | sort",
                  folder, but));
}

TEST(PlainTree, HasTheSameFilesAsAMount) {
  SKIP_WITHOUT_FUSE();
  const std::string flags = "--chip rio --devices 2 --speed 0 --scenario contention";
  const TestDaemon mounted(flags), plain(flags + " --tree");
  for (const TestDaemon* daemon : {&mounted, &plain}) Output(daemon->Ctl("advance 300ms"));
  const std::string but = "/clients:|/groups:|sample_age_ms";
  const std::string contents = Contents(plain.mount(), but);
  EXPECT_THAT(contents, HasSubstr("\nsys/devices/platform/1a000000.rio/tpu_usage:uid: "));
  EXPECT_EQ(contents, Contents(mounted.mount(), but));
  // The tenants' contexts are not for everyone to see.
  EXPECT_NE(Slurp(mounted.File("clients")), "");
  EXPECT_EQ(Output("cd " + plain.mount() +
                   " && find . -name clients -o -name groups -o -name loaded | xargs cat"),
            "");
}

TEST(PlainTree, IsCurrentWhenACommandReturns) {
  const TestDaemon daemon(kHeldTree);
  Output(daemon.Ctl("run mobilenet --count 3 --step"));
  EXPECT_EQ(Slurp(daemon.Usage("inference_count")), "3\n");
  EXPECT_EQ(Slurp(daemon.File("memory/dram/total_bytes_allocated")), "0\n");
  EXPECT_EQ(Slurp(daemon.File("power/runtime_status")), "active\n");
  EXPECT_NE(Slurp(daemon.Usage("device_utilization")), "0\n");
  Output(daemon.Ctl("advance 2s"));
  EXPECT_EQ(Slurp(daemon.File("power/runtime_status")), "suspended\n");
  EXPECT_EQ(Slurp(daemon.Usage("device_utilization")), "0\n");
  Output(daemon.Ctl("clear inference_count"));
  EXPECT_EQ(Slurp(daemon.Usage("inference_count")), "0\n");
  Output(daemon.Ctl("inject crash"));
  EXPECT_EQ(Slurp(daemon.File("firmware/crash_count")), "1\n");
  daemon.WaitForText("firmware/status", "suspended");
  // The log, because the firmware is soon back.
  Output(daemon.Ctl("inject reboot"));
  EXPECT_THAT(daemon.process().err(), testing::HasSubstr("it is rebooting"));
  daemon.WaitForText("firmware/status", "suspended");
  Output(daemon.Ctl("inject hang --time 3s"));
  EXPECT_EQ(Slurp(daemon.File("firmware/status")), "unresponsive\n");
}

TEST(PlainTree, ALiveFileIsNeverTornOrEmpty) {
  const TestDaemon daemon("--scenario many-uids --poll 1ms --tree");
  std::set<size_t> sizes;
  WaitUntil("a long table has changed often", [&] {
    for (int i = 0; i < 20; ++i)
      sizes.insert(ParseTpuUsage(Slurp(daemon.Usage("tpu_usage"))).size());
    return sizes.size() > 20 && *sizes.rbegin() > 1100;
  });
}

TEST(PlainTree, AnIdleDeviceWritesNothing) {
  const TestDaemon daemon("--idle --poll 1ms --tree");
  const std::string list = "find " + daemon.mount() + " -printf '%p %i %C@\\n'";
  const std::string before = Output(list);
  WaitUntil("it has asked the firmware often", [&] {
    return Must(daemon.Connect().Devices()).devices(0).health().buffers_received() > 100;
  });
  EXPECT_EQ(Output(list), before);
}

TEST(PlainTree, WritingClearsAFileAndOtherHarmIsMended) {
  const TestDaemon daemon(kHeldTree);
  const std::string phone = daemon.mount() + "/sys/class/edgetpu/edgetpu-soc/device/";
  const std::string run = daemon.Ctl("run mobilenet --count 2 --step");
  Output(run + " && echo 77 > " + phone + "inference_count && " + run);
  EXPECT_EQ(Slurp(daemon.Usage("inference_count")), "2\n");
  EXPECT_EQ(daemon.CtlJson("stats")["metrics"]["inference_count"], 4);

  const std::string status = daemon.File("firmware/status");
  Output(fmt::format("chmod u+w {0} && echo broken > {0} && rm {1}", status,
                     daemon.Usage("tpu_op_count")));
  Output(daemon.Ctl("advance 0"));
  EXPECT_EQ(Slurp(status), "ok\n");
  EXPECT_EQ(Slurp(daemon.Usage("tpu_op_count")), "108\n");  // 4 x 27 layers.
}

void Harm(const TestDaemon& daemon, const std::string& commands) {
  daemon.WhilePaused(fmt::format("cd {} && {}", daemon.mount(), commands));
}

TEST(PlainTree, TouchingClearsNothingButWritingTheSameTextDoes) {
  const TestDaemon daemon(kHeldTree);
  const std::string file = daemon.Usage("inference_count");
  const auto count_after = [&](const std::string& command) {
    Output(command + " " + file + " && " + daemon.Ctl("advance 0"));
    return Slurp(file);
  };
  for (const char* write : {"echo 1 >", "echo 1 >>", ": >", "echo 7 1<>"}) {
    Output(daemon.Ctl("run mobilenet --step"));
    for (const char* touch : {"touch -m", "touch", "touch -a", "touch -m -d 2020-01-01"}) {
      EXPECT_EQ(count_after(touch), "1\n") << touch;
    }
    EXPECT_EQ(count_after(write), "0\n") << write;
  }
}

TEST(PlainTree, MendsLinksFoldersAndReplacedFiles) {
  const TestDaemon daemon(std::string("--devices 2 ") + kHeldTree);
  Output(daemon.Ctl("run mobilenet --step"));
  const std::string list = "cd " + daemon.mount() + " && find . -printf '%p %y %l\\n' | sort";
  const std::string whole = Output(list);
  for (const char* harm : {"rm usage", "ln -sfn sys usage", "rm .accelstat", "rm -r sys devices",
                           "sed -i s/27/0/ usage/tpu_op_count", "rm -r ./* .accelstat"}) {
    Harm(daemon, harm);
    Output(daemon.Ctl("advance 0") + " && " + daemon.Ctl("advance 0 --device 1"));
    EXPECT_EQ(Output(list), whole) << harm;
    EXPECT_EQ(Slurp(daemon.Usage("tpu_op_count")), "27\n") << harm;
  }
  Output("echo 0 > " + daemon.Usage("tpu_op_count") + " && " + daemon.Ctl("advance 0"));
  EXPECT_EQ(Output(daemon.Ctl("get tpu_op_count")), "0\n") << "new folders are watched too";

  Harm(daemon, "rm -r \"$PWD\"");
  EXPECT_THAT(Shell(daemon.Ctl("advance 0")).err, HasSubstr("the files do not show it"));
}

TEST(PlainTree, LeavesOthersFilesAndFollowsNoLink) {
  const TempDir dir, victim;
  const std::string notes = victim.Write("inference_count", "mine");
  Output(fmt::format("ln -s {} {}", victim.path(), dir / "link"));
  const auto start = [&](const std::string& tree) {
    return Shell(fmt::format("acceld --idle --socket {} --tree {}", dir / "socket", tree));
  };
  EXPECT_THAT(start(victim.path()).err, HasSubstr("has files that acceld did not make"));
  EXPECT_THAT(start(dir / "link").err, HasSubstr("is a link"));

  TestDaemon daemon(kHeldTree);
  EXPECT_THAT(start(daemon.mount()).err, HasSubstr("another acceld is running there"));
  Harm(daemon, fmt::format("ln -sf {0} sys/class/edgetpu/edgetpu-soc/device/inference_count && "
                           "ln -s {0} .accelstat-next && mv devices/accel0/usage old && "
                           "ln -s {1} devices/accel0/usage",
                           notes, victim.path()));
  EXPECT_THAT(Shell(daemon.Ctl("run mobilenet --step")).err, HasSubstr("the files do not show it"));
  EXPECT_EQ(daemon.Stop(SIGTERM), 0);
  EXPECT_EQ(Output("cd " + victim.path() + " && grep -r '' ."), "./inference_count:mine\n");
  EXPECT_EQ(Output("ls -A " + daemon.mount()), "old\n");
}

TEST(PlainTree, ReplacesTheTreeOfAKilledDaemonAndGoesWithItsOwn) {
  TestDaemon daemon(std::string("--devices 2 ") + kHeldTree);
  EXPECT_THAT(Slurp(daemon.mount() + "/.accelstat"),
              testing::StartsWith("accelstat tree, version 1\n"));
  daemon.Stop(SIGKILL);
  daemon.Start(kHeldTree);
  EXPECT_EQ(Output("ls " + daemon.mount() + "/devices"), "accel0\n");
  EXPECT_EQ(daemon.Stop(SIGTERM), 0);
  EXPECT_EQ(Output("ls -A " + daemon.mount()), "");
}

TEST(PlainTree, RemovesWhatAMarkerOfVersion1Lists) {
  const TempDir dir;
  Output("cd " + dir.path() + " && mkdir -p tree/a && touch tree/a/b outside");
  dir.Write("tree/.accelstat", "accelstat tree, version 1\na\na/b\n../outside\n");
  const std::string flags =
      fmt::format("--idle --socket {} --tree {}", dir / "socket", dir / "tree");
  Output(": | acceld --lifeline 0 " + flags);
  EXPECT_EQ(Output("cd " + dir.path() + " && find . | sort"), ".\n./outside\n./tree\n");
}

TEST(PlainTree, IsWhatAUserWithoutFuseGets) {
  SKIP_UNLESS_ROOT();
  const TempDir dir;
  Output(fmt::format("cp {} {} {} {} && chown 65534 {}", ProgramPath("acceld"),
                     ProgramPath("accelctl"), ProgramPath("accel-fwsim"), dir.path(), dir.path()));
  const std::string script = dir.Write("script", fmt::format(R"(
    export XDG_RUNTIME_DIR={0} PATH={0}:/usr/bin:/bin
    coproc daemon {{ exec acceld --idle --speed 0; }}
    read -r ready <&"${{daemon[0]}}"
    accelctl run mobilenet --step --as-uid 1001 >/dev/null
    cut -d: -f1 {0}/accel/usage/tpu_usage
    kill $daemon_PID; wait
    acceld --mount {0}/mnt)",
                                                             dir.path()));
  const Outcome outcome = Shell(fmt::format(
      "unshare -m sh -c 'mount -t tmpfs none /dev && mknod -m 666 /dev/null c 1 3 && {} bash {}'",
      AsUser(65534), script));
  EXPECT_EQ(outcome.out, "uid\n1001\n");
  EXPECT_THAT(outcome.err, HasSubstr("Keeping ordinary files there instead"));
  EXPECT_EQ(outcome.status, 1) << "--mount asks for a mount and nothing else";
  EXPECT_THAT(outcome.err, HasSubstr("give --tree in place of --mount"));
}

}  // namespace
}  // namespace accelstat
