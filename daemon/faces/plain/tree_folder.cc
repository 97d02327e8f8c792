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
  Fd folder;
  std::string name;
};

Fd OpenSubfolder(int parent, const std::string& name, bool make) {
  Fd folder(openat(parent, name.c_str(), kOpenFolder));
  if (folder || !make || errno != ENOENT || mkdirat(parent, name.c_str(), 0755) != 0) return folder;
  folder.Reset(openat(parent, name.c_str(), kOpenFolder));
  if (folder) fchmod(folder.get(), 0755);  // A strict umask would shut other users out.
  return folder;
}

// The folder is not open if the way there is missing, or has a link.
Place PlaceOf(int root, std::string_view path, bool make) {
  const std::vector<std::string_view> parts = Split(path, '/');
  Place place{Fd(fcntl(root, F_DUPFD_CLOEXEC, 0)), std::string(parts.back())};
  for (size_t i = 0; i + 1 < parts.size() && place.folder; ++i) {
    if (parts[i] == "..") return {};
    place.folder = OpenSubfolder(place.folder.get(), std::string(parts[i]), make);
  }
  return place;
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

absl::Status TreeFolder::MakeFolder(const std::string& path) const {
  if (PlaceOf(root_.get(), path + "/.", true).folder) return absl::OkStatus();
  return Failure(path, "make the folder");
}

absl::Status TreeFolder::MakeLink(const std::string& path, const std::string& target) const {
  const Place place = PlaceOf(root_.get(), path, true);
  if (!place.folder) return Failure(path, "open its folder");
  const char* name = place.name.c_str();
  char found[PATH_MAX];
  const ssize_t length = readlinkat(place.folder.get(), name, found, sizeof found);
  if (length > 0 && std::string_view(found, static_cast<size_t>(length)) == target)
    return absl::OkStatus();
  unlinkat(place.folder.get(), name, 0);
  if (symlinkat(target.c_str(), place.folder.get(), name) == 0) return absl::OkStatus();
  return Failure(path, "make the link");
}

absl::Status TreeFolder::Write(const std::string& path, std::string_view text, mode_t mode,
                               std::optional<gid_t> group) const {
  const Place place = PlaceOf(root_.get(), path, true);
  if (!place.folder) return Failure(path, "open its folder");
  const auto create = [this] {
    return Fd(openat(root_.get(), kDraftName, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  };
  Fd draft = create();
  if (!draft && errno == EEXIST && unlinkat(root_.get(), kDraftName, 0) == 0) draft = create();
  if (!draft) return Failure(path, "write");
  ACCEL_TRY(At(fmt::format("{}/{}", Printable(path_), path), WriteAll(draft.get(), text)));
  // Only the group that was asked for may write.
  if (!group || fchown(draft.get(), geteuid(), *group) != 0) mode &= ~mode_t{S_IWGRP};
  fchmod(draft.get(), mode & ALLPERMS);
  if (renameat(root_.get(), kDraftName, place.folder.get(), place.name.c_str()) == 0)
    return absl::OkStatus();
  return Failure(path, "replace");
}

void TreeFolder::RemoveEntries() const {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    const Place place = PlaceOf(root_.get(), *entry, false);
    if (!place.folder || unlinkat(place.folder.get(), place.name.c_str(), 0) == 0) continue;
    unlinkat(place.folder.get(), place.name.c_str(), AT_REMOVEDIR);
  }
  unlinkat(root_.get(), kDraftName, 0);
  unlinkat(root_.get(), kMarkerName, 0);
}

}  // namespace accelstat
