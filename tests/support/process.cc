#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "proto/base/time.h"

namespace accelstat {

void WaitUntil(const std::string& what, const std::function<bool()>& condition,
               std::chrono::seconds patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  while (!condition()) {
    if (Clock::now() > deadline) throw std::runtime_error("gave up waiting until " + what);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

Process::Process(const std::string& command) {
  const std::string out = dir_.Write("out", ""), err = dir_.Write("err", "");
  const std::string script = fmt::format("set -o pipefail; export LC_ALL=C.UTF-8 PATH={}:$PATH\n{}",
                                         ShellQuote(ProgramPath("")), command);
  pid_ = fork();
  if (pid_ != 0) return;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(open(out.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), STDOUT_FILENO);
  dup2(open(err.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), STDERR_FILENO);
  execlp("bash", "bash", "-c", script.c_str(), nullptr);
  _exit(127);
}

Process::~Process() {
  if (!Running()) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::Signal(int signal) const {
  if (!status_) kill(pid_, signal);
}

bool Process::Running() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !status_;
}

int Process::Wait(std::chrono::seconds patience) {
  WaitUntil(
      "the process exits", [this] { return !Running(); }, patience);
  return *status_;
}

void Process::WaitForOutput(const std::string& text) {
  WaitUntil("it prints " + text, [&] {
    const bool running = Running();
    if (out().find(text) != std::string::npos) return true;
    if (!running) throw std::runtime_error("it exited without printing " + text + ": " + err());
    return false;
  });
}

Outcome Shell(const std::string& command) {
  Process process(command);
  const int status = process.Wait();
  return {status, process.out(), process.err()};
}

std::string Output(const std::string& command) {
  const Outcome outcome = Shell(command);
  if (outcome.status == 0) return outcome.out;
  throw std::runtime_error(fmt::format("{}\ngave {}: {}", command, outcome.status, outcome.err));
}

std::string ShellQuote(const std::string& word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string AsUser(uid_t uid, std::optional<gid_t> also_in) {
  // The one capability lets the user reach a checkout in a private home; it opens no file to
  // writes.
  return fmt::format(
      "setpriv --reuid={0} --regid={0} {1} --inh-caps=+dac_read_search "
      "--ambient-caps=+dac_read_search ",
      uid, also_in ? fmt::format("--groups={}", *also_in) : "--clear-groups");
}

std::vector<pid_t> ChildrenOf(pid_t pid) {
  std::istringstream list(Shell(fmt::format("pgrep -P {}", pid)).out);
  return {std::istream_iterator<pid_t>(list), {}};
}

uint64_t ProcStatus(pid_t pid, const std::string& field) {
  const std::string status = Slurp(fmt::format("/proc/{}/status", pid));
  return std::stoull(status.substr(status.find("\n" + field + ":") + field.size() + 2));
}

bool IsMounted(const std::string& path) {
  return Slurp("/proc/self/mounts").find(" " + path + " ") != std::string::npos;
}

std::vector<std::string> CodeBlocks(const std::string& page, const std::string& language) {
  const std::string text = Slurp(SourcePath(page)), fence = "\n```" + language + "\n";
  std::vector<std::string> blocks;
  for (size_t at = text.find(fence); at != std::string::npos; at = text.find(fence, at)) {
    at += fence.size();
    blocks.push_back(text.substr(at, text.find("```", at) - at));
  }
  return blocks;
}

}  // namespace accelstat
