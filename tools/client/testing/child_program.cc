#include "tools/client/testing/child_program.h"

#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "accelstat/virtual_device.h"
#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/time.h"

namespace accelstat {

const char* internal::installed_programs = "";

namespace {

constexpr int kWrongUsageStatus = 2;

// Without $NOTIFY_SOCKET, since the child is not the service that systemd waits for.
std::vector<char*> EnvironmentForChild() {
  std::vector<char*> kept;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("NOTIFY_SOCKET=")) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

// Returns an errno. It avoids fork, which is slow in a large test program.
int SpawnInNewSession(std::vector<std::string> words, int socket, int log, pid_t& pid) {
  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(), [](auto& word) { return word.data(); });
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, socket, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  const int error =
      posix_spawnp(&pid, argv[0], &files, &attributes, argv.data(), EnvironmentForChild().data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

absl::Status ChildProgram::Start(const std::string& name, std::vector<std::string> args,
                                 const Spawn& spawn) {
  name_ = name;
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return SystemError("cannot make a socket for {}", name);
  }
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  ACCEL_ASSIGN(pid_, spawn ? spawn(std::move(args), theirs.get())
                           : SpawnWithLog(std::move(args), theirs.get()));
  socket_ = std::move(ours);
  return absl::OkStatus();
}

absl::Status ChildProgram::StartDaemon(const std::string& socket_path,
                                       std::vector<std::string> flags, Client::Timeout timeout,
                                       const Spawn& spawn) {
  flags.insert(flags.begin(), {"--socket", socket_path});
  ACCEL_TRY(Start("acceld", std::move(flags), spawn));
  const absl::StatusOr<std::string> output = Read(timeout);
  if (output.ok() && output->starts_with("ready")) return absl::OkStatus();
  // A daemon that said nothing in time is stuck, so it gets no more time to stop.
  const absl::Status ending = Finish(output.ok() ? timeout : std::chrono::seconds(0));
  ACCEL_TRY(output.status());
  return ending.ok() ? absl::UnknownError("acceld ended before it served") : ending;
}

absl::StatusOr<pid_t> ChildProgram::SpawnWithLog(std::vector<std::string> args, int socket) {
  log_.Reset(memfd_create("log", MFD_CLOEXEC));
  if (!log_) return SystemError("cannot make a log for {}", name_);
  const char* folder = std::getenv("ACCEL_BIN");
  if ((folder == nullptr || *folder == '\0') && access(internal::installed_programs, X_OK) == 0)
    folder = internal::installed_programs;
  const bool on_path = folder == nullptr || *folder == '\0';
  args.insert(args.begin(), on_path ? name_ : fmt::format("{}/{}", folder, name_));
  pid_t pid = 0;
  errno = SpawnInNewSession(std::move(args), socket, log_.get(), pid);
  if (errno == 0) return pid;
  if (errno != ENOENT) return SystemError("cannot start {}", name_);
  if (!on_path) {
    return Error(absl::StatusCode::kNotFound, "{} is not in $ACCEL_BIN, which is {}", name_,
                 Printable(folder));
  }
  return Error(absl::StatusCode::kNotFound,
               "{} is not on PATH; install accelstat's programs, or set $ACCEL_BIN to their folder",
               name_);
}

absl::StatusOr<std::string> ChildProgram::Read(Client::Timeout timeout) {
  const Clock::time_point start = Clock::now();
  pollfd readable{socket_.get(), POLLIN, 0};
  for (;;) {
    int left_ms = -1;
    if (timeout) {
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(start + *timeout - Clock::now());
      left_ms = std::max(0, static_cast<int>(left.count()));
    }
    const int ready = poll(&readable, 1, left_ms);
    if (ready > 0) break;
    if (ready == 0) return Error(absl::StatusCode::kDeadlineExceeded, "{} is stuck", name_);
    if (errno != EINTR) return SystemError("cannot wait for {}", name_);
  }
  char text[4096];
  ACCEL_ASSIGN(const size_t got, ReadSome(socket_.get(), text, sizeof text));
  return std::string(text, got);
}

absl::Status ChildProgram::Finish(Client::Timeout timeout) {
  if (!socket_) return result_;
  // Unlike close, shutdown ends its input even if a forked child of ours holds the socket too.
  shutdown(socket_.get(), SHUT_WR);
  kill(pid_, SIGCONT);  // A test may have stopped it, to play a stuck daemon.
  absl::StatusOr<std::string> output = Read(timeout);
  while (output.ok() && !output->empty()) output = Read(timeout);
  if (!output.ok()) kill(pid_, SIGKILL);
  socket_.Reset();

  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  result_ = output.status();
  if (status != 0) result_.Update(Failure(status));
  return result_;
}

absl::Status ChildProgram::Failure(int wait_status) const {
  const std::string said(Trim(log()));
  if (WIFSIGNALED(wait_status)) {
    return Error(absl::StatusCode::kUnknown, "{} was killed by signal {}{}{}", name_,
                 WTERMSIG(wait_status), said.empty() ? "" : "\n", said);
  }
  const int code = WEXITSTATUS(wait_status);
  return {
      code == kWrongUsageStatus ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kUnknown,
      said.empty() ? fmt::format("{} exited with {}", name_, code) : said};
}

std::string ChildProgram::log() const {
  struct stat info {};
  if (fstat(log_.get(), &info) != 0) return "";
  std::string text(static_cast<size_t>(info.st_size), '\0');
  // With pread, because the program writes at the position that we share.
  const ssize_t got = pread(log_.get(), text.data(), text.size(), 0);
  text.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  return text;
}

}  // namespace accelstat
