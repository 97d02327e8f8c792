#include "daemon/faces/plain/tree_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <climits>
#include <filesystem>

#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr char kMarkerHeader[] = "accelstat tree, version 1\n";
constexpr size_t kMaxMarkerBytes = 16 << 20;

constexpr int kOpenFolder = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

// An entry's folder, and its name there.
struct Place {
  int folder = -1;  // -1 if the way there is missing, or has a link.
  std::string name;
};

Fd OpenSubfolder(int parent, const std::string& name, bool make) {
  Fd folder(openat(parent, name.c_str(), kOpenFolder));
  if (folder || !make || errno != ENOENT || mkdirat(parent, name.c_str(), 0755) != 0) return folder;
  folder.Reset(openat(parent, name.c_str(), kOpenFolder));
  if (folder) fchmod(folder.get(), 0755);  // A strict umask would shut other users out.
  return folder;
}

// Finds the places of one batch of entries. Neighbours share most of their way, and opening it
// again for each would be over half of the batch's system calls.
class Walk {
 public:
  enum Missing : uint8_t { kStop, kMake };
  Walk(int root, Missing missing) : root_(root), missing_(missing) {}

  // Its folder is open until the next call.
  Place To(std::string_view path) {
    const std::vector<std::string_view> parts = Split(path, '/');
    int folder = root_;
    for (size_t depth = 0; depth + 1 < parts.size(); ++depth) {
      if (depth < way_.size() && way_[depth].name != parts[depth]) way_.resize(depth);
      if (depth == way_.size()) {
        Step step{std::string(parts[depth])};
        if (step.name != "..") step.folder = OpenSubfolder(folder, step.name, missing_ == kMake);
        if (!step.folder) return {};
        way_.push_back(std::move(step));
      }
      folder = way_[depth].folder.get();
    }
    return {folder, std::string(parts.back())};
  }

 private:
  struct Step {
    std::string name;
    Fd folder;
  };
  const int root_;
  const Missing missing_;
  std::vector<Step> way_;
};

bool MakeLinkAt(const Place& place, const std::string& target) {
  const char* name = place.name.c_str();
  char found[PATH_MAX];
  const ssize_t length = readlinkat(place.folder, name, found, sizeof found);
  if (length > 0 && std::string_view(found, static_cast<size_t>(length)) == target) return true;
  unlinkat(place.folder, name, 0);
  return symlinkat(target.c_str(), place.folder, name) == 0;
}

}  // namespace

absl::Status TreeFolder::Failure(std::string_view path, std::string_view action) const {
  return SystemError("{}/{}: cannot {}", Printable(path_), path, action);
}

absl::StatusOr<TreeFolder> TreeFolder::Open(const std::string& path) {
  Fd root(open(path.c_str(), kOpenFolder));
  if (root) return TreeFolder(path, std::move(root));
  if (std::error_code ignored; errno == ENOTDIR && std::filesystem::is_symlink(path, ignored)) {
    return Invalid("{}: is a link; name the folder itself", Printable(path));
  }
  return SystemError("{}: cannot keep files there", Printable(path));
}

absl::Status TreeFolder::LockMarker(int flags) {
  marker_.Reset(
      openat(root_.get(), kMarkerName, flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  if (!marker_) return Failure(kMarkerName, "open");
  struct stat info {};
  if (fstat(marker_.get(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_uid != geteuid() ||
      info.st_nlink != 1) {
    return absl::NotFoundError("the marker is somebody else's");
  }
  flock whole{.l_type = F_WRLCK};
  if (fcntl(marker_.get(), F_OFD_SETLK, &whole) == 0) return absl::OkStatus();
  if (errno != EAGAIN && errno != EACCES) return Failure(kMarkerName, "lock");
  return Error(absl::StatusCode::kAlreadyExists,
               "{}: another acceld is running there; stop it, or give --tree and --socket",
               Printable(path_));
}

// Whatever is not such a tree is left for the caller to find.
absl::Status TreeFolder::RemoveDeadTree(const std::string& path) {
  absl::StatusOr<TreeFolder> folder = Open(path);
  const absl::Status locked = folder.ok() ? folder->LockMarker(0) : folder.status();
  if (!locked.ok()) return absl::IsAlreadyExists(locked) ? locked : absl::OkStatus();
  const std::string marker = ReadToEnd(folder->marker_.get(), kMaxMarkerBytes).value_or("unread");
  // An empty one is of a daemon that was killed as it began.
  if (!marker.empty() && !marker.starts_with(kMarkerHeader)) return absl::OkStatus();
  const std::vector<std::string_view> lines = Split(marker, '\n');
  if (!lines.empty()) folder->entries_.assign(lines.begin() + 1, lines.end());
  folder->RemoveEntries();
  return absl::OkStatus();
}

absl::StatusOr<TreeFolder> TreeFolder::Claim(const std::string& path,
                                             std::vector<std::string> entries) {
  ACCEL_TRY(RemoveDeadTree(path));
  ACCEL_ASSIGN(TreeFolder folder, Open(path));
  if (std::error_code error; !std::filesystem::is_empty(path, error)) {
    return Invalid("{}: has files that acceld did not make; choose a new or an empty folder",
                   Printable(path));
  }
  ACCEL_TRY(folder.LockMarker(O_CREAT | O_EXCL));
  folder.entries_ = std::move(entries);
  if (absl::Status written = folder.WriteMarker(); !written.ok()) {
    folder.RemoveEntries();
    return written;
  }
  return folder;
}

absl::Status TreeFolder::WriteMarker() const {
  std::string marker = kMarkerHeader;
  for (const std::string& entry : entries_) marker += entry + "\n";
  return At(Printable(path_), WriteAll(marker_.get(), marker));
}

absl::Status TreeFolder::ExtendEntries(const std::vector<std::string>& entries) {
  std::string lines;
  for (size_t i = entries_.size(); i < entries.size(); ++i) lines += entries[i] + "\n";
  ACCEL_TRY(At(Printable(path_), WriteAll(marker_.get(), lines)));
  entries_ = entries;
  return absl::OkStatus();
}

absl::Status TreeFolder::MakeMarker() {
  if (struct stat info{}; fstatat(root_.get(), kMarkerName, &info, AT_SYMLINK_NOFOLLOW) == 0)
    return absl::OkStatus();
  ACCEL_TRY(LockMarker(O_CREAT | O_EXCL));
  return WriteMarker();
}

absl::Status TreeFolder::MakeFolders(const std::vector<std::string>& paths) const {
  absl::Status status;
  Walk walk(root_.get(), Walk::kMake);
  for (const std::string& path : paths) {
    if (walk.To(path + "/.").folder < 0) status.Update(Failure(path, "make the folder"));
  }
  return status;
}

absl::Status TreeFolder::MakeLinks(const std::vector<Link>& links) const {
  absl::Status status;
  Walk walk(root_.get(), Walk::kMake);
  for (const auto& [path, target] : links) {
    const Place place = walk.To(path);
    if (place.folder < 0 || !MakeLinkAt(place, target))
      status.Update(Failure(path, "make the link"));
  }
  return status;
}

absl::Status TreeFolder::Write(const std::vector<File>& files, std::optional<gid_t> group) {
  absl::Status status;
  Walk walk(root_.get(), Walk::kMake);
  for (const File& file : files) {
    const Place place = walk.To(file.path);
    status.Update(Replace(place.folder, place.name, file, group));
  }
  return status;
}

absl::Status TreeFolder::Replace(int folder, const std::string& name, const File& file,
                                 std::optional<gid_t> group) {
  if (folder < 0) return Failure(file.path, "open its folder");
  const auto create = [this] {
    return Fd(openat(root_.get(), kDraftName, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  };
  Fd draft = create();
  if (!draft && errno == EEXIST && unlinkat(root_.get(), kDraftName, 0) == 0) draft = create();
  if (!draft) return Failure(file.path, "write");
  ACCEL_TRY(
      At(fmt::format("{}/{}", Printable(path_), file.path), WriteAll(draft.get(), *file.text)));
  // Only the group that was asked for may write.
  mode_t mode = file.mode & ALLPERMS;
  if (!group || fchown(draft.get(), geteuid(), *group) != 0) mode &= ~mode_t{S_IWGRP};
  fchmod(draft.get(), mode);
  if ((mode & S_IWUSR) != 0) StampFile(draft.get(), file);
  if (renameat(root_.get(), kDraftName, folder, name.c_str()) == 0) return absl::OkStatus();
  return Failure(file.path, "replace");
}

// `echo 1 >` may leave the text as it was, but it frees a block that we keep past the file's end.
// And the time is set from the exact clock, so that even a touch in the same tick changes it.
void TreeFolder::StampFile(int fd, const File& file) {
  constexpr off_t kLargestBlock = 64 << 10;
  timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
  clock_gettime(CLOCK_REALTIME, &times[1]);
  const off_t spare = static_cast<off_t>(file.text->size()) + kLargestBlock;
  if (struct stat info{}; fallocate(fd, FALLOC_FL_KEEP_SIZE, spare, 1) == 0 &&
                          futimens(fd, times) == 0 && fstat(fd, &info) == 0) {
    stamps_[file.path] = {file.text, info.st_mtim, info.st_blocks};
  } else {
    stamps_.erase(file.path);
  }
}

bool TreeFolder::WasOnlyTouched(const std::string& path) const {
  Walk walk(root_.get(), Walk::kStop);
  const Place place = walk.To(path);
  const Fd file(
      openat(place.folder, place.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const auto found = stamps_.find(path);
  struct stat now {};
  if (found == stamps_.end() || !file || fstat(file.get(), &now) != 0) return false;
  const auto& [text, modified, blocks] = found->second;
  // With our own time, it is not the file that was changed: we have replaced that one since.
  if (now.st_mtim.tv_sec == modified.tv_sec && now.st_mtim.tv_nsec == modified.tv_nsec)
    return false;
  const absl::StatusOr<std::string> read = ReadToEnd(file.get(), text->size() + 1);
  return now.st_blocks >= blocks && read.ok() && *read == *text;
}

void TreeFolder::RemoveEntries() const {
  Walk walk(root_.get(), Walk::kStop);
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    const Place place = walk.To(*entry);
    if (place.folder < 0 || unlinkat(place.folder, place.name.c_str(), 0) == 0) continue;
    unlinkat(place.folder, place.name.c_str(), AT_REMOVEDIR);
  }
  unlinkat(root_.get(), kDraftName, 0);
  unlinkat(root_.get(), kMarkerName, 0);
}

}  // namespace accelstat
