// What stat and exec owe to the command, whichever way it is started.
#include <csignal>

#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

class Wrapped : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() != "stat") {
      SKIP_UNLESS_ROOT();
      SKIP_WITHOUT_FUSE();
    }
    if (GetParam() == "private") {
      start_ = "accelctl exec --replay " + SourcePath("tests/data/usage/janeiro-v2.bin");
    } else {
      daemon_.emplace(GetParam() == "stat" ? "--idle --no-mount" : "--idle");
      start_ = daemon_->Ctl(GetParam());
    }
  }
  std::string Line(const std::string& command) const { return start_ + " -- " + command; }

  std::optional<TestDaemon> daemon_;
  std::string start_;
};

TEST_P(Wrapped, ArgumentsPassUntouched) {
  EXPECT_EQ(Output(Line("printf '<%s>' '' '[a,b]' '[]' -- --json --help -o ++ %% stats 'a b'")),
            "<><[a,b]><[]><--><--json><--help><-o><++><%%><stats><a b>");
}

TEST_P(Wrapped, InputDescriptorsAndSignalSettingsAreInherited) {
  EXPECT_EQ(Output("echo hello | " + Line("cat")), "hello\n");
  const std::string odd = "env --ignore-signal=CHLD,HUP --block-signal=USR1 ";
  for (const char* look : {"grep -E 'Sig(Blk|Ign)' /proc/self/status", "ls /proc/self/fd"}) {
    EXPECT_EQ(Output(odd + Line(look)), Output(odd + look));
  }
}

TEST_P(Wrapped, TheCommandFindsTheDaemon) {
  EXPECT_EQ(Output(Line("accelctl get firmware/crash_count")), "0\n");
}

TEST_P(Wrapped, ExitStatusIsTheCommands) {
  EXPECT_EQ(Shell(Line("sh -c 'exit 42'")).status, 42);
  const Outcome missing = Shell(Line("/no/such/program"));
  EXPECT_EQ(missing.status, 127);
  EXPECT_EQ(missing.err, "accelctl: cannot run '/no/such/program': No such file or directory\n");
  EXPECT_EQ(Shell(Line("/dev/null")).status, 126);
}

TEST_P(Wrapped, DiesByTheCommandsSignal) {
  // Bash names the signal only for a real death, not for an exit status of 138.
  const Outcome outcome = Shell(Line("sh -c 'kill -USR1 $$'") + "; echo $?");
  EXPECT_EQ(outcome.out, fmt::format("{}\n", 128 + SIGUSR1));
  EXPECT_THAT(outcome.err, HasSubstr("User defined signal 1"));
}

TEST_P(Wrapped, SignalsReachTheCommand) {
  for (const int signal : {SIGTERM, SIGHUP, SIGUSR2}) {
    Process process(
        "exec env --default-signal " +
        Line(fmt::format("sh -c 'trap \"kill \\$!; exit 9\" {}; sleep 100 & echo up; wait'",
                         signal)));
    process.WaitForOutput("up");
    process.Signal(signal);
    EXPECT_EQ(process.Wait(), 9) << signal;
  }
}

INSTANTIATE_TEST_SUITE_P(Ways, Wrapped, testing::Values("stat", "exec", "private"));

TEST(Wrapping, WrongUsageSaysWhatToDo) {
  for (const auto& [args, message] : std::map<std::string, std::string>{
           {"stat", "give a command to run, after --"},
           {"exec --", "give a command to run, after --"},
           {"stat ls -l", "put -- before the command 'ls'"},
           {"exec --replay '' -- true", "--replay: a value is empty"},
           {"exec --replay a --chip roi -- true", "rio"},
           {"exec --replay a --scenario b -- true", "excludes"},
           {"exec --replay a --socket b -- true", "--socket cannot go with"}}) {
    const Outcome outcome = Shell("accelctl " + args);
    EXPECT_EQ(outcome.status, 2) << args;
    EXPECT_THAT(outcome.err, HasSubstr(message)) << args;
  }
}

TEST(Wrapping, OtherCommandsTakeOddFileNames) {
  const TempDir dir;
  const std::string dump = SourcePath("tests/data/usage/janeiro-v2.bin");
  for (const std::string name : {"[a,b]", "stat", "-x"}) dir.Write(name, Slurp(dump));
  EXPECT_EQ(Output("cd " + dir.path() + " && accelctl replay -- '[a,b]' stat -x"),
            Output(fmt::format("accelctl replay {0} {0} {0}", dump)));
}

}  // namespace
}  // namespace accelstat
