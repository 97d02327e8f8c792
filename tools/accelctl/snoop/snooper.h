// The loader of tools/bpf/snoop.bpf.c.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "proto/base/status.h"
#include "tools/bpf/snoop_event.h"

struct ring_buffer;
struct snoop_bpf;

namespace accelstat {

struct Latencies {
  snoop_key key;
  snoop_histogram histogram;
};

struct SnoopDrops {
  uint64_t by_maps;
  uint64_t events;
};

class Snooper {
 public:
  using OnEvent = std::function<void(const snoop_event&)>;

  // With `on_event` it streams; without, it keeps histograms.
  explicit Snooper(OnEvent on_event) : on_event_(std::move(on_event)) {}
  Snooper(const Snooper&) = delete;
  ~Snooper();

  absl::Status Attach(pid_t daemon, std::optional<uint32_t> only_uid);
  void Detach();

  // Readable while events wait.
  int events_fd() const;
  // Hands on a bounded number of events, so that a busy daemon cannot keep the caller here.
  // Returns whether there may be more.
  bool Deliver();

  // In order of kind and uid.
  absl::StatusOr<std::vector<Latencies>> Histograms() const;
  SnoopDrops drops() const;

 private:
  absl::Status Load(std::optional<uint32_t> only_uid);

  OnEvent on_event_;
  snoop_bpf* skeleton_ = nullptr;
  ring_buffer* ring_ = nullptr;
  int left_in_batch_ = 0;
};

}  // namespace accelstat
