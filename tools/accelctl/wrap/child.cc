#include "tools/accelctl/wrap/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// Job control is left alone: the terminal stops and continues the whole process group.
sigset_t ForwardedSignals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) sigdelset(&signals, signal);
  return signals;
}

// True if the terminal sent it to the command too. SIGHUP goes first to the session leader alone.
bool SentToGroupByTerminal(const siginfo_t& info) {
  if (info.si_code != SI_KERNEL) return false;
  if (info.si_signo == SIGHUP) return getsid(0) != getpid();
  return info.si_signo == SIGINT || info.si_signo == SIGQUIT || info.si_signo == SIGWINCH;
}

int ForwardUntilEnd(pid_t child, const sigset_t& signals, bool adopt_orphans) {
  for (;;) {
    siginfo_t info{};
    if (sigwaitinfo(&signals, &info) < 0) continue;
    if (info.si_signo == SIGCHLD) {
      int status = 0;
      for (pid_t ended = 0; (ended = waitpid(adopt_orphans ? -1 : child, &status, WNOHANG)) > 0;) {
        if (ended == child) return status;
      }
    } else if (!SentToGroupByTerminal(info)) {
      kill(child, info.si_signo);
    }
  }
}

}  // namespace

int BecomeCommand(std::vector<std::string> words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  const int error = errno;
  std::fprintf(stderr, "accelctl: cannot run '%s': %s\n", Printable(words[0]).c_str(),
               std::strerror(error));
  return error == ENOENT ? 127 : 126;
}

pid_t ForkDependent(int signal) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, signal);
  if (getppid() != parent) _exit(1);
  return 0;
}

absl::StatusOr<Ending> RunCommand(const std::vector<std::string>& words, bool adopt_orphans) {
  if (adopt_orphans) prctl(PR_SET_CHILD_SUBREAPER, 1);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return SystemError("cannot make a pipe");
  const Fd failures(ends[0]), report(ends[1]);
  const sigset_t signals = ForwardedSignals();
  sigset_t inherited_mask;
  sigprocmask(SIG_BLOCK, &signals, &inherited_mask);
  // If SIGCHLD were ignored, the kernel would discard the child's exit status.
  const auto inherited_handler = std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = ForkDependent(SIGKILL);
  if (child < 0) return SystemError("cannot start {}", Quote(words[0]));
  if (child == 0) {
    std::signal(SIGCHLD, inherited_handler);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    const int status = BecomeCommand(words);
    WriteAll(report.get(), "!").IgnoreError();
    _exit(status);
  }
  const int status = ForwardUntilEnd(child, signals, adopt_orphans);
  if (WIFSIGNALED(status)) {
    return Ending{.exit_status = 128 + WTERMSIG(status), .signal = WTERMSIG(status)};
  }
  char failure = 0;
  return Ending{.started = read(failures.get(), &failure, 1) != 1,
                .exit_status = WEXITSTATUS(status)};
}

int EndLike(const Ending& ending) {
  if (ending.signal == 0) return ending.exit_status;
  prctl(PR_SET_DUMPABLE, 0);  // Our core dump would overwrite the command's.
  std::signal(ending.signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, ending.signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(ending.signal);
  return ending.exit_status;  // A container's first process survives its own signals.
}

void ExportSocket(const std::string& path) {
  if (path.empty()) return;
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error);
  setenv("ACCEL_SOCKET", error ? path.c_str() : absolute.c_str(), 1);
}

}  // namespace accelstat
