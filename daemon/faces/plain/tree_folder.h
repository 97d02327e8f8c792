#pragma once

#include <sys/stat.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/base/fd.h"
#include "proto/base/status.h"

namespace accelstat {

// The folder on disk that holds a plain tree. Paths start there, and no link in them is followed.
//
// A marker file lists what the daemon makes, and is locked while it lives. So the next daemon can
// remove exactly what a killed one has left, and nothing else.
class TreeFolder {
 public:
  static constexpr char kMarkerName[] = ".accelstat";
  // Each text is written here and then moved, so the folders that people read never show it.
  static constexpr char kDraftName[] = ".accelstat-next";

  struct Link {
    std::string path, target;
  };
  struct File {
    std::string path;
    std::shared_ptr<const std::string> text;
    mode_t mode;
  };

  // Removes the tree of a daemon that has died, if `path` has one. Fails if that daemon lives.
  static absl::Status RemoveDeadTree(const std::string& path);
  // `path` must then be an empty folder. `entries` are all that will be made, each after its
  // folder.
  static absl::StatusOr<TreeFolder> Claim(const std::string& path,
                                          std::vector<std::string> entries);

  // `entries` begin with those that it has. Call it before the others are made.
  absl::Status ExtendEntries(const std::vector<std::string>& entries);

  // Each of these leaves alone what is already right. A batch goes on past a failure.
  absl::Status MakeMarker();
  absl::Status MakeFolders(const std::vector<std::string>& paths) const;
  absl::Status MakeLinks(const std::vector<Link>& links) const;
  // Replaces each file at one instant. It and its folders are made if need be.
  absl::Status Write(const std::vector<File>& files, std::optional<gid_t> group);
  // Whether someone has set this writable file's time, as `touch -m` does, and not written to it.
  // inotify reports both alike. If in doubt, the answer is no.
  bool WasOnlyTouched(const std::string& path) const;
  // Leaves what others have put there, and the folders that hold it.
  void RemoveEntries() const;

 private:
  // A writable file as we left it.
  struct Stamp {
    std::shared_ptr<const std::string> text;
    timespec modified;
    blkcnt_t blocks;
  };

  TreeFolder(std::string path, Fd root) : path_(std::move(path)), root_(std::move(root)) {}
  static absl::StatusOr<TreeFolder> Open(const std::string& path);

  absl::Status LockMarker(int flags);
  absl::Status WriteMarker() const;
  absl::Status Replace(int folder, const std::string& name, const File& file,
                       std::optional<gid_t> group);
  void StampFile(int fd, const File& file);
  absl::Status Failure(std::string_view path, std::string_view action) const;

  std::string path_;
  Fd root_;
  Fd marker_;
  std::vector<std::string> entries_;
  std::map<std::string, Stamp> stamps_;
};

}  // namespace accelstat
