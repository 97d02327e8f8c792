#include "driver/files/tree.h"

#include <cstring>

#include "proto/base/text.h"

namespace accelstat {

Tree::Tree(std::span<Device* const> devices) {
  nodes_.push_back({.mode = S_IFDIR | 0555, .parent = kRoot});
  AddTo(kRoot, {.name = "devices", .mode = S_IFDIR | 0555});
  for (Device* device : devices) AddDevice(*device);
}

void Tree::AddDevice(Device& device) {
  for (const Attribute& attribute : device.attributes()) {
    AddFile(fmt::format("devices/accel{}/{}", device.index(), attribute.path), device, attribute);
  }
  if (device.index() == 0) AddLink("usage", "devices/accel0/usage");
  AddSysfsLayout(*this, device);
}

void Tree::AddFile(std::string_view path, Device& device, const Attribute& attribute) {
  Add(path, {.mode = S_IFREG | (attribute.clear ? 0664u : 0444u),
             .device = &device,
             .attribute = &attribute});
}

void Tree::AddOwnFile(Device& device, Attribute attribute) {
  const Attribute& kept = own_.emplace_back(std::move(attribute));
  AddFile(kept.path, device, kept);
}

// As in sysfs, a link is relative and ends in its target's name, which some tools go by.
void Tree::AddLink(std::string_view path, std::string_view to) {
  std::string target;
  for (size_t up = Split(path, '/').size(); up > 1; --up) target += "../";
  target += to;
  // A link within sys/ stays within it, so that it also works where that folder is the real /sys.
  if (path.starts_with("sys/")) target.erase(target.find("../sys/"), std::strlen("../sys/"));
  Add(path, {.mode = S_IFLNK | 0777, .target = std::move(target)});
}

void Tree::Add(std::string_view path, Node node) {
  const std::vector<std::string_view> parts = Split(path, '/');
  ino_t folder = kRoot;
  for (size_t i = 0; i + 1 < parts.size(); ++i) {
    const ino_t found = Find(folder, parts[i]);
    folder =
        found != 0 ? found : AddTo(folder, {.name = std::string(parts[i]), .mode = S_IFDIR | 0555});
  }
  node.name = parts.back();
  AddTo(folder, std::move(node));
}

ino_t Tree::AddTo(ino_t folder, Node node) {
  node.parent = folder;
  nodes_[folder - kRoot].children.push_back(end());
  nodes_.push_back(std::move(node));
  return end() - 1;
}

ino_t Tree::Find(ino_t folder, std::string_view name) const {
  for (const ino_t child : at(folder).children) {
    if (at(child).name == name) return child;
  }
  return 0;
}

std::string Tree::PathOf(ino_t node) const {
  const Node& own = at(node);
  return own.parent == kRoot ? own.name : PathOf(own.parent) + "/" + own.name;
}

}  // namespace accelstat
