#pragma once

#include <sys/stat.h>

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "driver/device/device.h"

namespace accelstat {

// The folders, files and links that the daemon serves: the devices in our own layout, and again
// under sys/ as programs expect them. Nodes are only ever added. The devices must outlive it.
class Tree {
 public:
  struct Node {
    std::string name;
    mode_t mode = 0;
    ino_t parent = 0;
    std::vector<ino_t> children;
    Device* device = nullptr;
    const Attribute* attribute = nullptr;  // Of a file. Several files may show one.
    std::string target;                    // Of a link.

    bool per_viewer() const { return attribute != nullptr && attribute->show_to; }
  };
  static constexpr ino_t kRoot = 1;

  explicit Tree(std::span<Device* const> devices);
  Tree(const Tree&) = delete;

  void AddDevice(Device& device);

  // Nodes are numbered from kRoot to end(), each after its folder.
  ino_t end() const { return kRoot + nodes_.size(); }
  const Node& at(ino_t node) const { return nodes_[node - kRoot]; }
  // 0 if there is none.
  ino_t Find(ino_t folder, std::string_view name) const;
  // From the root, whose own is empty.
  std::string PathOf(ino_t node) const;

  // For the layouts. Paths start at the root, and their folders are made as needed.
  void AddFile(std::string_view path, Device& device, const Attribute& attribute);
  void AddLink(std::string_view path, std::string_view to);
  // An attribute that only this tree has. Its path is its place in the tree.
  void AddOwnFile(Device& device, Attribute attribute);

 private:
  void Add(std::string_view path, Node node);
  ino_t AddTo(ino_t folder, Node node);

  std::deque<Node> nodes_;
  std::deque<Attribute> own_;
};

// Adds the device below sys/, as a phone and as hwmon show one.
void AddSysfsLayout(Tree& tree, Device& device);

}  // namespace accelstat
