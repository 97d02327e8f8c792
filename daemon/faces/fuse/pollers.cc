#include "daemon/faces/fuse/pollers.h"

#include <set>

namespace accelstat {
namespace {

// Firmware tells of no change by itself, so it is asked this often while somebody waits.
constexpr auto kAskEvery = std::chrono::milliseconds(100);

// Changes when the text does. A long file's version spares rendering it.
size_t StateOf(const Attribute& file, const Viewer& viewer) {
  if (file.version) return file.version();
  return std::hash<std::string>()(file.show_steady ? file.show_steady() : *file.Text(viewer));
}

}  // namespace

bool Pollers::HasChanged(const Text& seen, const Attribute& file, const Viewer& viewer) {
  if (!seen) return false;  // It is only written.
  if (LongTexts::Needed(file)) return true;
  if (file.show_steady) return *seen != file.show_steady();
  const Text now = file.Text(viewer);
  return seen != now && *seen != *now;
}

void Pollers::Add(const Key& key, const Tree::Node& node, const Viewer& viewer,
                  fuse_pollhandle* handle) {
  const size_t state = StateOf(*node.attribute, viewer);
  waiting_.insert_or_assign(key, Poller{&node, viewer, {handle, fuse_pollhandle_destroy}, state});
  if (!std::exchange(asking_, true)) After(timer_, kAskEvery, [this] { AskDevices(); });
}

void Pollers::Check(const Device& device) {
  std::map<std::tuple<const Attribute*, uid_t, bool>, size_t>
      states;  // So each is found only once.
  for (auto& [key, poller] : waiting_) {
    const Tree::Node* node = poller.node;
    const Viewer& viewer = poller.viewer;
    if (node->device != &device) continue;
    const auto [state, is_new] = states.try_emplace({node->attribute, viewer.uid, viewer.admin});
    if (is_new) state->second = StateOf(*node->attribute, viewer);
    if (std::exchange(poller.state, state->second) != state->second)
      fuse_lowlevel_notify_poll(poller.handle.get());
  }
}

void Pollers::AskDevices() {
  std::set<Device*> devices;
  for (const auto& [key, poller] : waiting_) devices.insert(poller.node->device);
  asking_ = !devices.empty();
  if (asking_) After(timer_, kAskEvery, [this] { AskDevices(); });
  for (Device* device : devices) {
    device->sampler().Refresh(Freshness::kMaxAge,
                              [this, device](const absl::Status&) { Check(*device); });
  }
}

}  // namespace accelstat
