#include <csignal>

#include "tests/daemon/sources/real_device.h"

namespace accelstat {
namespace {

using testing::AllOf;
using testing::ContainsRegex;

// `accelctl top` in the pseudo-terminal of a private tmux server.
class Terminal {
 public:
  explicit Terminal(const TestDaemon& daemon, const std::string& environment = "") {
    const std::string script = fmt::format(
        "cd {}; trap : INT HUP; stty -g >before\n"
        "sh -c 'echo $$ >pid; exec env {} {}' 2>errors\n"
        "status=$?; stty -g >after; echo $status >status; echo ended $status; read -r\n",
        dir_.path(), environment, daemon.Ctl("top --interval 50ms"));
    server_.emplace(fmt::format("exec env -u NO_COLOR tmux -f /dev/null -S {} -D", dir_ / "tmux"));
    WaitUntil("tmux listens", [&] { return Shell(Tmux("set -g status off")).status == 0; });
    Output(Tmux("new-session -d -x 80 -y 24 bash " + dir_.Write("script", script)));
  }

  std::string Screen(const std::string& flags = "") const {
    return Output(Tmux("capture-pane -p " + flags));
  }
  void Await(const testing::Matcher<std::string>& matcher) const {
    WaitUntil("the screen " + testing::DescribeMatcher<std::string>(matcher),
              [&] { return matcher.Matches(Screen()); });
  }
  void Keys(const std::string& keys) const { Output(Tmux("send-keys " + keys)); }
  void Resize(int width, int height) const {
    Output(Tmux(fmt::format("resize-window -x {} -y {}", width, height)));
  }
  void Signal(int signal) const { kill(std::stoi(Slurp(dir_ / "pid")), signal); }
  void Close() const {
    Output(Tmux("kill-session"));
    WaitUntil("top ends", [&] { return std::filesystem::exists(dir_ / "status"); });
  }
  void ExpectRestored(int status) const {
    Await(HasSubstr(fmt::format("ended {}\n", status)));
    EXPECT_EQ(Slurp(dir_ / "after"), Slurp(dir_ / "before"));
    EXPECT_EQ(Output(Tmux("display -p '#{alternate_on} #{cursor_flag}'")), "0 1\n");
    EXPECT_EQ(Slurp(dir_ / "errors"), "");
  }

 private:
  std::string Tmux(const std::string& command) const {
    return fmt::format("tmux -N -S {} {}", dir_ / "tmux", command);
  }

  TempDir dir_;
  std::optional<Process> server_;
};

auto FirstRow(const std::string& heading, const std::string& user) {
  return ContainsRegex(heading + "[^\n]*\n" + user + " ");
}

TEST(TopScreen, ShowsProcessesWithUsersOrAlone) {
  const SharedGpu gpu;
  const TestDaemon daemon(gpu.host.Flags());
  const Terminal terminal(daemon);
  terminal.Await(AllOf(HasSubstr("UID"), ContainsRegex("100 .*python +slurm:7")));
  terminal.Keys("p");
  terminal.Await(AllOf(Not(HasSubstr("UID")), HasSubstr("unit:infer.service")));
  gpu.host.EndProcess(200);
  terminal.Await(Not(HasSubstr("unit:infer.service")));
}

TEST(TopScreen, SortsByEachKey) {
  const TempDir dir;
  const TestDaemon daemon("--no-mount --scenario " + dir.Write("load.toml", R"(
    tenant = [{uid = -5, network = "mobilenet", count = 1},
              {uid = 0, network = "mobilenet", rate = 1},
              {uid = 54321, network = "mobilenet", rate = 200},
              {uid = 54322, network = "bert-base", rate = 1}])"));
  const Terminal terminal(daemon);
  terminal.Await(FirstRow("SHARE▼", "54321"));
  for (const auto& [key, heading, user] :
       {std::tuple("n", "USER▲", "root"), std::tuple("u", "UID▲", "-5"),
        std::tuple("r", "UID▼", "54322"), std::tuple("t", "TIME▼", "54321"),
        std::tuple("m", "MEMORY▼", "54322"), std::tuple("s", "SHARE▼", "54321")}) {
    terminal.Keys(key);
    terminal.Await(FirstRow(heading, user));
  }
}

TEST(TopScreen, ScrollsThroughAFullUidTable) {
  const TempDir dir;
  dir.Write("small.csv", "Layer,M,N,K,\nonly,1,1,1,\n");
  const TestDaemon daemon("--no-mount --speed max --scenario " + dir.Write("load.toml", R"(
    [[tenant]]
    uid = 100000
    uids = 65535
    count = 65535
    network = "small.csv"
    every = "1ms")"));
  Output(daemon.Ctl("wait"));
  const Terminal terminal(daemon);
  terminal.Await(HasSubstr("SHARE"));
  terminal.Keys("u Down");
  terminal.Await(FirstRow("UID▲", "100001"));
  terminal.Keys("End");
  terminal.Await(AllOf(HasSubstr("\n165534 "), HasSubstr("-65535/65535")));
}

TEST(TopScreen, FollowsResizingAndScrollsDevices) {
  const TestDaemon daemon("--no-mount --devices 6");
  const Terminal terminal(daemon, "COLUMNS=80 LINES=24");
  terminal.Await(HasSubstr("accel5"));
  terminal.Resize(80, 8);
  terminal.Await(HasSubstr("devices 1-3 of 6"));
  terminal.Keys("] ] ] ]");
  terminal.Await(AllOf(HasSubstr("devices 4-6 of 6"), HasSubstr("accel5")));
  terminal.Resize(6, 1);
  terminal.Await(testing::Eq("accel3\n"));
  terminal.Resize(120, 70);
  terminal.Await(AllOf(ContainsRegex("accel5[^\n]*\n100% "), ContainsRegex("\nUSER[^\n]{109}")));
}

TEST(TopScreen, HonoursNoColorTheLocaleAndADumbTerminal) {
  const TestDaemon daemon("--no-mount");
  const Terminal usual(daemon), bare(daemon, "NO_COLOR=1 LC_ALL=C"), dumb(daemon, "TERM=dumb");
  usual.Await(HasSubstr("■"));
  bare.Await(AllOf(HasSubstr("#"), testing::MatchesRegex("[ -~\n]*")));
  const auto colored = ContainsRegex("\x1b\\[([0-9]+;)*3[0-8][;m]");
  EXPECT_THAT(usual.Screen("-e"), colored);
  EXPECT_THAT(bare.Screen("-e"), Not(colored));
  dumb.Await(AllOf(HasSubstr("SHARE"), HasSubstr("ended 0")));
}

TEST(TopScreen, SurvivesARestartAndQuitsWhileTheDaemonIsStopped) {
  TestDaemon daemon("--no-mount");
  const Terminal terminal(daemon);
  terminal.Await(HasSubstr("janeiro"));
  daemon.Stop(SIGTERM);
  terminal.Await(AllOf(HasSubstr("reconnecting"), HasSubstr("STALE")));
  terminal.Keys("u");
  terminal.Await(HasSubstr("UID▲"));
  daemon.Start("--no-mount --chip rio");
  terminal.Await(AllOf(HasSubstr("rio"), ContainsRegex("busy[^\n]*%"), Not(HasSubstr("STALE"))));
  daemon.process().Signal(SIGSTOP);
  terminal.Await(HasSubstr("not answering"));
  terminal.Keys("q");
  terminal.ExpectRestored(0);
  daemon.process().Signal(SIGCONT);
}

TEST(TopScreen, MarksAHungDeviceStale) {
  const TestDaemon daemon("--no-mount --watchdog 1h");
  const Terminal terminal(daemon);
  terminal.Await(HasSubstr("accel0  ok  "));
  Output(daemon.Ctl("inject hang"));
  terminal.Await(HasSubstr("unresponsive  STALE"));
}

TEST(TopScreen, RestoresTheTerminalOnSignalsAndEndsWithIt) {
  const TestDaemon daemon("--no-mount");
  const Terminal interrupted(daemon), terminated(daemon), closed(daemon);
  for (const Terminal* each : {&interrupted, &terminated, &closed}) each->Await(HasSubstr("SHARE"));
  interrupted.Keys("C-c");
  interrupted.ExpectRestored(128 + SIGINT);
  terminated.Signal(SIGTERM);
  terminated.ExpectRestored(128 + SIGTERM);
  closed.Close();
}

}  // namespace
}  // namespace accelstat
