#include <csignal>

#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

const std::string kJaneiro = "/sys/class/edgetpu/edgetpu-soc/device";
const std::string kRio = "/sys/devices/platform/1a000000.rio";

std::string DumpPath(const std::string& name) {
  return SourcePath("tests/data/usage/" + name + ".bin");
}

std::map<std::string, std::string> ExpectedFiles(const std::string& name) {
  std::istringstream lines(Slurp(SourcePath("tests/data/usage/" + name + ".expected")));
  std::map<std::string, std::string> files;
  for (std::string line, file; std::getline(lines, line);) {
    if (line.starts_with("==> ")) {
      files[file = line.substr(4, line.size() - 8)];
    } else if (!line.empty()) {
      files[file] += line + "\n";
    }
  }
  return files;
}

class Exec : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    SKIP_WITHOUT_FUSE();
  }

  // accelctl as an ordinary user. It runs from a copy, as the checkout may be out of their reach.
  std::string UserCtl() const {
    Output(fmt::format("cp -n {} {} {} {} && chmod -R a+rX {}", ProgramPath("accelctl"),
                       ProgramPath("acceld"), DumpPath("rio-v2"), dir_.path(), dir_.path()));
    return "setpriv --reuid=5001 --regid=5002 --clear-groups env PATH=/usr/bin:/bin " +
           dir_ / "accelctl";
  }
  // In a mount namespace of its own, with a /dev/fuse of this mode.
  std::string WithFuseMode(const std::string& mode, const std::string& command) const {
    const std::string script = fmt::format(
        "mkdir {0} && mount -t tmpfs none {0} && mknod -m {1} {0}/fuse c 10 229 && "
        "mount --bind {0}/fuse /dev/fuse && {2}",
        dir_ / ("dev" + mode), mode, command);
    return "unshare --mount sh -c " + ShellQuote(script);
  }

  const std::string replay_ = "accelctl exec --replay " + DumpPath("janeiro-v2");
  const std::string identity_ =
      "sh -c 'id -u; id -g; grep -E \"Cap(Prm|Eff|Amb)\" /proc/self/status'";
  const std::string plain_user_ =
      "5001\n5002\nCapPrm:\t0000000000000000\nCapEff:\t0000000000000000\n"
      "CapAmb:\t0000000000000000\n";
  TempDir dir_;
};

#define SKIP_WITHOUT_USER_NAMESPACES()                       \
  if (Shell(AsUser(5001) + "unshare -Urm true").status != 0) \
  GTEST_SKIP() << "needs user namespaces for ordinary users"

TEST_F(Exec, AStaticProgramReadsWhatTheKernelDriverWouldShow) {
  for (const auto& [name, folder] : std::vector<std::pair<std::string, std::string>>{
           {"janeiro-v2", kJaneiro}, {"rio-v2", kRio}, {"rio-v2", kJaneiro}}) {
    std::string paths, expected;
    for (const auto& [file, text] : ExpectedFiles(name)) {
      paths += fmt::format(" {}/{}", folder, file);
      expected += text;
    }
    const Outcome outcome =
        Shell(fmt::format("accelctl exec --chip {} --replay {} -- busybox cat{}",
                          name.substr(0, name.find('-')), DumpPath(name), paths));
    EXPECT_EQ(outcome.status, 0);
    ASSERT_THAT(expected, HasSubstr("uid: "));
    EXPECT_EQ(outcome.out, expected) << folder;
    EXPECT_EQ(outcome.err, "");
  }
}

TEST_F(Exec, FilesAreRegularLiveAndWritable) {
  const TestDaemon daemon("--idle --devices 2 --speed max");
  const std::string script = "cd " + kJaneiro + R"(
    find . ! -type f | sort
    cat firmware_crash_count watchdog_timeout_count clients inference_count
    accelctl run mobilenet --device 1 --count 3 >/dev/null; cat inference_count
    echo 0 > inference_count; cat inference_count
    echo 0 > tpu_utilization || echo refused
    touch new || echo refused
    cat firmware_type)";
  EXPECT_EQ(Output(daemon.Ctl("exec --device 1 -- sh -c " + ShellQuote(script))),
            ".\n./power\n0\n0\n0\n3\n0\nrefused\nrefused\ncustom\n");
}

TEST_F(Exec, AScenarioRunsUnderTheCommandsControl) {
  const std::string scenario = dir_.Write("[a,b]", R"(version = 1
    duration = "1s"
    [[tenant]]
    uid = 1047
    network = "mobilenet"
    rate = 50)");
  const std::string script = "cd " + kJaneiro + R"(
    accelctl advance 500ms >/dev/null; cat power/runtime_status
    accelctl advance 2s >/dev/null; cat power/runtime_status inference_count)";
  EXPECT_EQ(Output("accelctl exec --speed 0 --chip rio --metrics-version 1 --scenario " +
                   ShellQuote(scenario) + " -- sh -c " + ShellQuote(script)),
            "active\nsuspended\n50\n");
}

TEST_F(Exec, TheRestOfSysIsAsBefore) {
  SKIP_WITHOUT_USER_NAMESPACES();
  const TestDaemon daemon("--idle --chip rio");
  // Every FUSE mount has a bdi entry, so those come and go with other tests.
  const std::string look = "sh -c " + ShellQuote(R"(cd /sys
    { find class devices/platform -maxdepth 2 -printf '%p %y %l\n'
      realpath class/*/* bus/platform/devices/*; stat -f -c '%n %T' fs/cgroup fs/cgroup/* class/mem
      cat class/mem/null/dev; } 2>&1 | grep -v -e edgetpu -e 1a000000.rio -e accelstat -e "^class/hwmon d" -e bdi | sort)");
  const std::string before = Output(look);
  ASSERT_THAT(before, HasSubstr("/sys/devices/virtual/mem/null\n"));
  EXPECT_EQ(Output(daemon.Ctl("exec -- " + look)), before);
  EXPECT_EQ(Output(UserCtl() + " exec --socket " + daemon.socket() + " -- " + look),
            Output("setpriv --reuid=5001 --regid=5002 --clear-groups " + look));
}

TEST_F(Exec, NothingPropagatesAndSubmountsStay) {
  // Shared mounts, as under systemd, but in a namespace of the test's own. Other tests' mounts may
  // vanish from it meanwhile, so only new ones count.
  const std::string script = fmt::format(
      R"(mount --make-rshared / && mount -t tmpfs none /sys/class/mem && echo kept > /sys/class/mem/x
      before=$(cut -d" " -f1 /proc/$$/mountinfo)
      during=$({} -- sh -c "cat /sys/class/mem/x >&2; cat /proc/$$/mountinfo")
      test -n "$during" && ! echo "$during" | cut -d" " -f1 | grep -vxF "$before" &&
      test ! -e /sys/class/edgetpu/.acceld)",
      replay_);
  const Outcome outcome = Shell("unshare --mount sh -c " + ShellQuote(script));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "kept\n");
}

TEST_F(Exec, Nests) {
  const std::string inner = "accelctl exec --chip rio --replay " + DumpPath("rio-v2");
  EXPECT_EQ(
      Output(replay_ + " -- " + inner + " -- accelctl exec -- cat " + kJaneiro + "/tpu_usage"),
      ExpectedFiles("rio-v2")["tpu_usage"]);
}

TEST_F(Exec, AnOrdinaryUserStaysOrdinary) {
  SKIP_WITHOUT_USER_NAMESPACES();
  const TestDaemon daemon("--replay " + DumpPath("janeiro-v2"));
  const std::string exec = UserCtl() + " exec --socket " + daemon.socket() + " -- ";
  EXPECT_EQ(Output(exec + identity_), plain_user_);
  EXPECT_THAT(Shell(exec + "tee " + kJaneiro + "/tpu_usage").err, HasSubstr("Permission denied"));
  EXPECT_EQ(Output(exec + "cat " + kJaneiro + "/tpu_usage"),
            ExpectedFiles("janeiro-v2")["tpu_usage"]);
}

TEST_F(Exec, AnOrdinaryUserGetsAPrivateDaemonWithOrWithoutFuse) {
  SKIP_WITHOUT_USER_NAMESPACES();
  const std::string exec = UserCtl() + " exec --chip rio --replay " + dir_ / "rio-v2.bin" + " -- ";
  const std::string use =
      "sh -c 'cd " + kRio + "; cat tpu_usage; echo 0 > inference_count; cat inference_count'";
  const Outcome open = Shell(WithFuseMode("666", exec + identity_ + " && " + exec + use));
  EXPECT_EQ(open.out, plain_user_ + ExpectedFiles("rio-v2")["tpu_usage"] + "0 0 0\n");
  EXPECT_EQ(open.err, "");
  const Outcome closed = Shell(WithFuseMode("600", exec + "cat " + kRio + "/tpu_usage"));
  EXPECT_EQ(closed.out, ExpectedFiles("rio-v2")["tpu_usage"]);
  EXPECT_THAT(closed.err, HasSubstr("/dev/fuse: Permission denied"));
  const Outcome masked =
      Shell("unshare --mount sh -c " + ShellQuote("mount --bind /dev/null /dev/fuse && " + exec +
                                                  "cat " + kRio + "/tpu_usage"));
  EXPECT_EQ(masked.out, ExpectedFiles("rio-v2")["tpu_usage"]);
  EXPECT_THAT(masked.err, HasSubstr("cannot mount FUSE"));
}

TEST_F(Exec, NoProcessOutlivesIt) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    Process exec("exec accelctl exec --scenario contention -- sh -c 'echo up; exec sleep 100'");
    exec.WaitForOutput("up");
    std::vector<pid_t> family = ChildrenOf(exec.pid());
    for (size_t i = 0; i < family.size(); ++i) {
      for (const pid_t child : ChildrenOf(family[i])) family.push_back(child);
    }
    ASSERT_EQ(family.size(), 3u);  // The daemon, its firmware and the command.
    exec.Signal(signal);
    EXPECT_EQ(exec.Wait(), 128 + signal);
    for (const pid_t pid : family) {
      const auto gone = [pid] {
        return access(fmt::format("/proc/{}/root", pid).c_str(), F_OK) != 0;
      };
      if (signal == SIGKILL) WaitUntil("it has ended", gone);
      EXPECT_TRUE(gone());
    }
  }
}

TEST_F(Exec, RejectedBuffersAreReportedAndTheRestCount) {
  // Synthetic. The second buffer claims 255 records of 24 bytes.
  const std::string text = dir_.Write("text", R"(counter inference_count value=3
    buffer raw
    raw 0c000200 ff000000 18000000)");
  const Outcome outcome =
      Shell(fmt::format("cd {} && accelctl encode {} -o '[a,b]' && accelctl exec --replay '[a,b]' "
                        "--replay - -- cat {}/inference_count < '[a,b]'",
                        dir_.path(), text, kJaneiro));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "6\n");
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("[a,b]"), HasSubstr("255")));
}

TEST_F(Exec, TakesEveryFlagOfTheDaemon) {
  const std::string flags = R"( --help | sed -nE 's/^  (--[^ ]+).*/\1/p' | sort))";
  EXPECT_EQ(Output("comm -23 <(acceld" + flags + " <(accelctl exec" + flags), "--version\n");
  const std::string state = "accelctl exec --idle --speed 0 --state " + dir_ / "state";
  Output(state + " --clock 2031-01-01 -- accelctl run mobilenet --step");
  EXPECT_THAT(Output(state + " -- accelctl report --by day"),
              HasSubstr("2031-01-01T00:00:00Z  day"));
  const Outcome wrong = Shell("accelctl exec --speed fast -- echo ran");
  EXPECT_EQ(wrong.status, 2);
  EXPECT_THAT(wrong.err, HasSubstr("--speed"));
}

TEST_F(Exec, SaysWhyItCannotStart) {
  const TestDaemon no_files("--idle --no-mount");
  for (const auto& [line, message] : std::map<std::string, std::string>{
           {no_files.Ctl("exec"), "without --no-mount"},
           {replay_ + " --device 3", "3"},
           {"accelctl exec --replay " + dir_ / "absent", "absent: cannot open"},
           {"setpriv --bounding-set=-sys_admin " + replay_, "needs CAP_SYS_ADMIN"}}) {
    const Outcome outcome = Shell(line + " -- echo ran");
    EXPECT_EQ(outcome.status, 1) << line;
    EXPECT_EQ(outcome.out, "") << line;
    EXPECT_THAT(outcome.err, HasSubstr(message)) << line;
  }
}

}  // namespace
}  // namespace accelstat
