#include "daemon/faces/plain/plain_tree.h"

#include <spdlog/spdlog.h>

#include <deque>
#include <map>

#include "daemon/blocking_thread.h"
#include "daemon/faces/plain/tree_folder.h"
#include "daemon/faces/plain/write_watch.h"
#include "driver/report/rate_limit.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr auto kDiskPatience = std::chrono::seconds(3);

// Anyone can read a plain file, so it has nothing that is for one reader alone.
Text PublicText(const Attribute& file) {
  if (file.show_to) return std::make_shared<const std::string>(file.show ? file.show() : "");
  return file.show_steady ? std::make_shared<const std::string>(file.show_steady()) : file.Text();
}

// All of the tree but its files. It is a copy, since a hung disk's thread may outlive the tree.
struct Frame {
  std::vector<std::string> entries, folders;
  std::vector<TreeFolder::Link> links;

  explicit Frame(const Tree& tree) {
    for (ino_t node = Tree::kRoot + 1; node < tree.end(); ++node) {
      entries.push_back(tree.PathOf(node));
      if (S_ISDIR(tree.at(node).mode)) folders.push_back(tree.PathOf(node));
      if (S_ISLNK(tree.at(node).mode)) links.push_back({tree.PathOf(node), tree.at(node).target});
    }
  }

  absl::Status MakeIn(TreeFolder& root) const {
    absl::Status status = root.MakeMarker();
    status.Update(root.ExtendEntries(entries));
    status.Update(root.MakeFolders(folders));
    status.Update(root.MakeLinks(links));
    return status;
  }
};

// Each device has at most one update under way: its texts are made on the loop, and those that
// differ from the disk's are written off it.
class PlainTree final : public FileFace {
 public:
  PlainTree(const Services& services, Clock::duration poll)
      : services_(services), poll_(poll), tree_(services.devices) {
    FollowNodesFrom(Tree::kRoot);
  }

  ~PlainTree() override {
    if (!folder_) return;
    writes_.Stop();
    const auto remove = [folder = folder_] {
      folder->RemoveEntries();
      return absl::OkStatus();
    };
    disk_.Finish(remove).IgnoreError();
  }

  absl::Status Start(const std::string& path) {
    const Frame frame(tree_);
    ACCEL_ASSIGN(TreeFolder folder, TreeFolder::Claim(path, frame.entries));
    folder_ = std::make_shared<TreeFolder>(std::move(folder));
    // Nobody is served yet, so these writes may hold the loop up.
    ACCEL_TRY(frame.MakeIn(*folder_));
    for (DeviceFiles& files : devices_) {
      ACCEL_TRY(folder_->Write(TakeChanges(files), services_.admins.group));
    }
    if (const absl::Status watching = writes_.Start(path); !watching.ok()) {
      spdlog::warn("{}: writing to a file will not clear it, so use 'accelctl clear'; {}",
                   Printable(path), Message(watching));
    }
    PollLater();
    return absl::OkStatus();
  }

  void AddDevice(Device& device) override {
    const ino_t first = tree_.end();
    tree_.AddDevice(device);
    FollowNodesFrom(first);
    frame_broken_ = true;
    UpdateSoon(devices_.back());
  }

  void CatchUp(Device& device, Freshness freshness, OnDone done) override {
    device.sampler().Refresh(freshness,
                             [this, &device, done = std::move(done)](const absl::Status&) {
                               if (stalled_) return done(HungDisk());
                               devices_[device.index()].waiting.push_back(done);
                               UpdateSoon(devices_[device.index()]);
                             });
  }

 private:
  struct DeviceFiles {
    std::map<ino_t, Text> on_disk;  // Null if it must be written again.
    // The files that are being checked or cleared, and whether each has changed again meanwhile.
    std::map<ino_t, bool> clearing;
    bool wanted = false;
    bool updating = false;
    std::vector<OnDone> waiting;  // For the next update.
    std::vector<OnDone> served;   // By the one under way.
  };

  static absl::Status HungDisk() { return absl::DeadlineExceededError("the disk does not answer"); }

  void FollowNodesFrom(ino_t first) {
    devices_.resize(services_.devices.size());
    for (ino_t node = first; node < tree_.end(); ++node) {
      if (const Device* device = tree_.at(node).device) devices_[device->index()].on_disk[node];
    }
  }

  void PollLater() {
    After(timer_, poll_, [this] {
      PollLater();
      for (Device* device : services_.devices) {
        device->sampler().Refresh(Freshness::kMaxAge, [this, device](const absl::Status&) {
          UpdateSoon(devices_[device->index()]);
        });
      }
    });
  }

  void OnForeignChange(ino_t node, WriteWatch::Change change) {
    const Tree::Node& file = tree_.at(node);
    if (file.attribute == nullptr) return OnBrokenFrame();
    DeviceFiles& files = devices_[file.device->index()];
    if (change != WriteWatch::Change::kWritten || !file.attribute->clear) {
      files.on_disk[node] = nullptr;
      return UpdateSoon(files);
    }
    const auto [entry, added] = files.clearing.try_emplace(node);
    entry->second = !added;
    if (added) ClearUnlessTouched(files, node);
  }

  void ClearUnlessTouched(DeviceFiles& files, ino_t node) {
    const auto finish = [this, &files, node] {
      files.clearing.erase(node);
      UpdateSoon(files);
    };
    const auto touched = std::make_shared<bool>();
    const auto check = [folder = folder_, path = tree_.PathOf(node), touched] {
      *touched = folder->WasOnlyTouched(path);
      return absl::OkStatus();
    };
    disk_.Run(check, [this, &files, node, touched, finish](const absl::Status&) {
      stalled_ = false;
      if (*touched) {
        const bool again = std::exchange(files.clearing[node], false);
        return again ? ClearUnlessTouched(files, node) : finish();
      }
      files.on_disk[node] = nullptr;
      tree_.at(node).device->Clear(*tree_.at(node).attribute, finish);
    });
  }

  // Any file may have gone with its folder.
  void OnBrokenFrame() {
    frame_broken_ = true;
    for (DeviceFiles& files : devices_) {
      for (auto& [node, on_disk] : files.on_disk) on_disk = nullptr;
      UpdateSoon(files);
    }
  }

  // Later, so that the update also shows what the present event goes on to change.
  void UpdateSoon(DeviceFiles& files) {
    files.wanted = true;
    if (!std::exchange(files.updating, true))
      asio::post(services_.loop, [this, &files] { Update(files); });
  }

  void Update(DeviceFiles& files) {
    writes_.Read();
    files.wanted = false;
    files.updating = files.clearing.empty();
    if (!files.updating) return;  // The end of the clear asks again.
    files.served = std::exchange(files.waiting, {});
    for (const auto& [node, text] : files.on_disk) {
      const Attribute& file = *tree_.at(node).attribute;
      if (!LongTexts::Needed(file)) continue;
      return services_.long_texts.Render(file, nullptr,
                                         [this, &files, &file](const Text& made, auto) {
                                           Write(files, TakeChanges(files, &file, made));
                                         });
    }
    Write(files, TakeChanges(files));
  }

  // A device has one long file, whose text may have been made already.
  std::vector<TreeFolder::File> TakeChanges(DeviceFiles& files,
                                            const Attribute* long_file = nullptr,
                                            const Text& long_text = nullptr) {
    std::vector<TreeFolder::File> changes;
    for (auto& [node, on_disk] : files.on_disk) {
      const Tree::Node& file = tree_.at(node);
      const Text text = file.attribute == long_file ? long_text : PublicText(*file.attribute);
      if (on_disk && (on_disk == text || *on_disk == *text)) continue;
      on_disk = text;
      changes.push_back({tree_.PathOf(node), text, file.mode});
    }
    return changes;
  }

  void Write(DeviceFiles& files, std::vector<TreeFolder::File> changes) {
    std::optional<Frame> frame;
    if (std::exchange(frame_broken_, false)) frame.emplace(tree_);
    if (changes.empty() && !frame) return EndUpdate(files, absl::OkStatus());
    const auto write = [folder = folder_, frame, changes = std::move(changes),
                        group = services_.admins.group] {
      absl::Status status = frame ? frame->MakeIn(*folder) : absl::OkStatus();
      status.Update(folder->Write(changes, group));
      return status;
    };
    disk_.Run(write, [this, &files, mended = frame.has_value()](const absl::Status& status) {
      stalled_ = false;
      if (mended) writes_.WatchFolders().IgnoreError();
      if (mended && !status.ok()) frame_broken_ = true;
      EndUpdate(files, status);
    });
  }

  void EndUpdate(DeviceFiles& files, const absl::Status& status) {
    if (!status.ok()) {
      if (log_limit_.Allow()) spdlog::error("{}; trying again at each poll", Message(status));
      for (auto& [node, on_disk] : files.on_disk) on_disk = nullptr;
    }
    files.updating = false;
    for (const OnDone& done : std::exchange(files.served, {})) done(status);
    if (files.wanted) UpdateSoon(files);
  }

  void OnStall() {
    stalled_ = true;
    spdlog::error("the files are out of date: {}", Message(HungDisk()));
    for (DeviceFiles& files : devices_) {
      for (const OnDone& done : std::exchange(files.served, {})) done(HungDisk());
      for (const OnDone& done : std::exchange(files.waiting, {})) done(HungDisk());
    }
  }

  const Services& services_;
  const Clock::duration poll_;
  Tree tree_;
  std::deque<DeviceFiles> devices_;
  std::shared_ptr<TreeFolder> folder_;  // After the start, only for the disk's thread.
  WriteWatch writes_{services_.loop, tree_, [this](ino_t node, WriteWatch::Change change) {
                       OnForeignChange(node, change);
                     }};
  BlockingThread disk_{services_.loop, kDiskPatience, [this] { OnStall(); }};
  Timer timer_{services_.loop};
  bool stalled_ = false;
  bool frame_broken_ = false;
  RateLimit log_limit_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileFace>> CreatePlainTree(const Services& services,
                                                          const std::string& path,
                                                          Clock::duration poll) {
  auto tree = std::make_unique<PlainTree>(services, poll);
  ACCEL_TRY(tree->Start(path));
  return tree;
}

}  // namespace accelstat
