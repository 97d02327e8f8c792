#include "tools/accelctl/wrap/private_daemon.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "proto/base/cli/command_line.h"
#include "proto/base/file.h"
#include "tools/accelctl/wrap/child.h"

namespace accelstat {
namespace {

// In our user namespace, fusermount3's setuid bit has no effect. So the daemon keeps CAP_SYS_ADMIN,
// and mounts by itself.
bool KeepRightToMount() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
  if (syscall(SYS_capget, &header, sets) != 0) return false;
  sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].inheritable |= CAP_TO_MASK(CAP_SYS_ADMIN);
  return syscall(SYS_capset, &header, sets) == 0 &&
         prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_ADMIN, 0, 0) == 0;
}

int BecomeDaemon(const std::vector<std::string>& words, int output) {
  setsid();  // Ctrl-C must not stop the daemon: the command may still read the device.
  std::signal(SIGTERM, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  unsetenv("NOTIFY_SOCKET");  // It is not the service that systemd waits for.
  if (dup2(output, STDOUT_FILENO) < 0 || fcntl(STDOUT_FILENO, F_SETFD, 0) != 0 ||
      (geteuid() != 0 && !KeepRightToMount())) {
    std::perror("accelctl: cannot prepare for acceld");
    return 1;
  }
  return BecomeCommand(words);
}

int Reap(pid_t pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

absl::Status PrivateDaemon::Start(std::vector<std::string> args) {
  args.insert(args.begin(), SiblingProgram("acceld"));
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return SystemError("cannot make a pipe");
  output_.Reset(ends[0]);
  Fd theirs(ends[1]);
  pid_ = ForkDependent(SIGTERM);
  if (pid_ < 0) return SystemError("cannot start acceld");
  if (pid_ == 0) _exit(BecomeDaemon(args, theirs.get()));
  theirs.Reset();
  // Its only output is the `ready` line.
  for (char byte = 0; byte != '\n';) {
    ACCEL_ASSIGN(const size_t got, ReadSome(output_.get(), &byte, 1));
    if (got > 0) continue;
    const int status = Reap(std::exchange(pid_, 0));
    const bool wrong_usage = WIFEXITED(status) && WEXITSTATUS(status) == kExitWrongUsage;
    return {wrong_usage ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kUnavailable,
            "acceld did not start, so the command was not run"};
  }
  return absl::OkStatus();
}

PrivateDaemon::~PrivateDaemon() {
  if (pid_ <= 0) return;
  kill(pid_, SIGTERM);
  kill(pid_, SIGCONT);  // The command may have stopped it, to play a stuck daemon.
  Reap(pid_);
}

}  // namespace accelstat
