#include "firmware-sim/gpu/pages.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string>

namespace accelstat::gpu {

struct Gpu {
  const Page* page = nullptr;  // From the first call about it, as /dev/nvidiaN is open from then.
};

namespace {

constexpr int kMostTries = 2000;
constexpr useconds_t kRetryUs = 1000;

std::mutex pages_mutex;
Gpu all_gpus[256];
int init_count = 0;

// A child that is forked while another thread is in a call must not inherit a locked mutex.
[[gnu::constructor]] void GuardForks() {
  constexpr auto kUnlock = [] { pages_mutex.unlock(); };
  pthread_atfork([] { pages_mutex.lock(); }, kUnlock, kUnlock);
}

void Unmap(Gpu& gpu) {
  if (gpu.page != nullptr) munmap(const_cast<Page*>(gpu.page), sizeof(Page));
  gpu.page = nullptr;
}

bool Map(Gpu& gpu) {
  if (gpu.page != nullptr) return true;
  const char* folder = std::getenv(kFolderVariable);
  if (folder == nullptr) return false;
  const std::string path = folder + ("/gpu" + std::to_string(MinorNumberOf(&gpu)));
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return false;
  if (struct stat info{}; fstat(fd, &info) == 0 && info.st_size == sizeof(Page)) {
    void* at = mmap(nullptr, sizeof(Page), PROT_READ, MAP_SHARED, fd, 0);
    if (at != MAP_FAILED) gpu.page = static_cast<const Page*>(at);
  }
  close(fd);
  return gpu.page != nullptr;
}

// Under the mutex. kNotFound if the GPU has no page.
int Copy(Gpu& gpu, State& state) {
  if (!Map(gpu)) return kNotFound;
  for (int tries = 0; !TryCopy(*gpu.page, state); usleep(kRetryUs)) {
    if (++tries == kMostTries) return kUnknown;
  }
  state.name[sizeof state.name - 1] = state.uuid[sizeof state.uuid - 1] = '\0';
  state.sample_count = std::min(state.sample_count, kMostSamples);
  state.process_count = std::min(state.process_count, kMostProcesses);
  // The next daemon may make another file.
  if (state.errors[kDriver] != kSuccess) Unmap(gpu);
  return state.errors[kDriver];
}

int ListLocked(std::vector<Gpu*>& gpus) {
  for (Gpu& gpu : all_gpus) {
    State state;
    const bool was_open = gpu.page != nullptr;
    const int code = Copy(gpu, state);
    if (!was_open) Unmap(gpu);
    if (code == kNotFound) return &gpu == all_gpus ? kDriverNotLoaded : kSuccess;
    if (code != kSuccess) return code;
    if (state.unplugged == 0) gpus.push_back(&gpu);
  }
  return kSuccess;
}

}  // namespace

uint32_t MinorNumberOf(const Gpu* gpu) { return static_cast<uint32_t>(gpu - all_gpus); }

int Init() {
  const std::lock_guard lock(pages_mutex);
  std::vector<Gpu*> gpus;
  const int code = ListLocked(gpus);
  if (code == kSuccess) ++init_count;
  return code;
}

int Shutdown() {
  const std::lock_guard lock(pages_mutex);
  if (init_count == 0) return kUninitialized;
  if (--init_count == 0) std::ranges::for_each(all_gpus, Unmap);
  return kSuccess;
}

int ListGpus(std::vector<Gpu*>& gpus) {
  const std::lock_guard lock(pages_mutex);
  return init_count == 0 ? kUninitialized : ListLocked(gpus);
}

int Peek(Gpu* gpu, State& state) {
  const std::lock_guard lock(pages_mutex);
  if (init_count == 0) return kUninitialized;
  if (std::less()(gpu, +all_gpus) || !std::less()(gpu, std::end(all_gpus))) return kInvalidArgument;
  const int code = Copy(*gpu, state);
  return code == kNotFound ? kDriverNotLoaded : code;
}

int Read(Gpu* gpu, Part part, State& state) {
  for (;; usleep(kRetryUs)) {
    if (const int code = Peek(gpu, state); code != kSuccess) return code;
    if (state.hung != 0) continue;
    return state.errors[kDevice] != kSuccess ? state.errors[kDevice] : state.errors[part];
  }
}

}  // namespace accelstat::gpu
