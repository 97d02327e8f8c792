// gpu_client STEP...: uses a device of the test driver, one step after another. For example,
// `gpu_client open /dev/gpu/no-fdinfo work 10 submit 20 die`. kSteps lists the steps.
#include <fcntl.h>
#include <linux/bpf.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>
#include <utility>

#include "tests/kernel/driver/ioctls.h"

namespace {

char** next_word = nullptr;
int device = -1;

void RunSteps();

template <typename Result>
Result Must(Result result) {
  if (result >= 0) return result;
  std::perror(next_word[-1]);
  std::exit(1);
}

const char* Word() {
  if (*next_word != nullptr) return *next_word++;
  std::fprintf(stderr, "an argument is missing after %s\n", next_word[-1]);
  std::exit(2);
}

long Number() { return std::strtol(Word(), nullptr, 10); }
bool Exists(const char* path) { return access(path, F_OK) == 0; }
void Sleep(long ms) { std::this_thread::sleep_for(std::chrono::milliseconds(ms)); }
void Wait() { Must(ioctl(device, TESTGPU_WAIT)); }

void Submit(long length_us) {
  const auto argument = static_cast<__u64>(length_us);
  Must(ioctl(device, TESTGPU_SUBMIT, &argument));
}

// In rounds of three jobs: one runs, one waits on the ring, and one waits in the scheduler.
void Work(long ms) {
  constexpr long kRoundMs = 60;
  for (; ms > 0; ms -= kRoundMs) {
    for (int job = 0; job < 3; ++job) Submit(std::min(ms, kRoundMs) * 1000 / 3);
    Wait();
  }
}

void WorkUntil() {
  for (const char* path = Word(); !Exists(path);) Work(60);
}

void Await() {
  for (const char* path = Word(); !Exists(path);) Sleep(100);
}

void Hold() {
  const char* path = Word();
  for (long count = Number(); count > 0; --count) Must(open(path, O_RDONLY));
}

void Reopen() {
  const char* path = Word();
  for (long count = Number(); count > 0; --count) close(Must(open(path, O_RDONLY)));
}

void Fork() {
  for (long count = Number(); count > 0 && Must(fork()) > 0;) --count;
}

void Detach() {
  if (Must(fork()) > 0) _exit(0);
}

void GoOnInThread() {
  std::thread([] {
    Must(unshare(CLONE_FILES));
    RunSteps();
  }).join();
}

void CountBpfPrograms() {
  bpf_attr ids;
  std::memset(&ids, 0, sizeof ids);  // Braces would clear only the first member of the union.
  int count = 0;
  for (; syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &ids, sizeof ids) == 0; ++count) {
    ids.start_id = std::exchange(ids.next_id, 0);
  }
  Must(errno == ENOENT ? std::printf("%d\n", count) : -1);
}

// A datagram that carries the device's descriptor, to or from the socket that the next word names.
struct Parcel {
  Parcel() { std::snprintf(address.sun_path, sizeof address.sun_path, "%s", Word()); }
  const sockaddr* name() const { return reinterpret_cast<const sockaddr*>(&address); }

  int socket = Must(::socket(AF_UNIX, SOCK_DGRAM, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof device)] = {};
  msghdr message{.msg_control = control, .msg_controllen = sizeof control};
};

void Send() {
  Parcel parcel;
  cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  *header = {CMSG_LEN(sizeof device), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &device, sizeof device);
  Must(connect(parcel.socket, parcel.name(), sizeof parcel.address));
  Must(sendmsg(parcel.socket, &parcel.message, 0));
}

void Receive() {
  Parcel parcel;
  Must(bind(parcel.socket, parcel.name(), sizeof parcel.address));
  Must(recvmsg(parcel.socket, &parcel.message, 0));
  std::memcpy(&device, CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof device);
}

constexpr struct Step {
  std::string_view name;
  void (*run)();
} kSteps[] = {
    {"open", [] { device = Must(open(Word(), O_RDWR)); }},  // NODE
    {"close", [] { Must(close(device)); }},
    {"submit", [] { Submit(Number() * 1000); }},  // MS: one job, which is not awaited.
    {"wait", Wait},
    {"work", [] { Work(Number()); }},  // MS: jobs that are awaited.
    {"work-until", WorkUntil},         // FILE exists.
    {"send", Send},                    // SOCKET
    {"receive", Receive},              // SOCKET
    {"fork", Fork},                    // COUNT: the parent and each child take the other steps.
    {"detach", Detach},                // A child takes them, and the parent exits.
    {"thread", GoOnInThread},          // A thread with its own descriptor table takes them.
    {"die", [] { raise(SIGKILL); }},
    {"hold", Hold},                                       // FILE COUNT: opens it that often.
    {"reopen", Reopen},                                   // FILE COUNT: and closes it each time.
    {"touch", [] { close(Must(creat(Word(), 0666))); }},  // FILE
    {"await", Await},                                     // FILE exists. It looks every 100 ms.
    {"sleep", [] { Sleep(Number()); }},                   // MS
    {"pause", [] { pause(); }},
    {"count-bpf", CountBpfPrograms},  // Prints how many programs the kernel has loaded.
};

void RunSteps() {
  while (*next_word != nullptr) {
    const char* name = Word();
    const Step* step = std::ranges::find(kSteps, name, &Step::name);
    if (step == std::end(kSteps)) {
      std::fprintf(stderr, "there is no step %s\n", name);
      std::exit(2);
    }
    step->run();
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  next_word = argv + 1;
  RunSteps();
  int status = 0;
  while (status == 0 && wait(&status) > 0) continue;
  return status == 0 ? 0 : 1;
}
