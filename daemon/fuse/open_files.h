#pragma once

#include <absl/container/flat_hash_map.h>
#include <sys/types.h>

#include <memory>
#include <string>

namespace accelstat {

// The snapshot behind each open file, and a limit on how much of them one user can hold.
class OpenFiles {
 public:
  using Text = std::shared_ptr<const std::string>;
  static constexpr size_t kMaxBytesPerUid = 256 << 20;

  uint64_t Open(uid_t uid) {
    files_[++last_handle_].uid = uid;
    return last_handle_;
  }
  void Close(uint64_t handle) {
    Hold(handle, nullptr);
    files_.erase(handle);
  }

  const std::string* Held(uint64_t handle) const {
    const auto file = files_.find(handle);
    return file == files_.end() ? nullptr : file->second.text.get();
  }

  // Replaces the file's snapshot. False, leaving it with none, if its user holds too much.
  bool Hold(uint64_t handle, Text text) {
    File& file = files_[handle];
    Count(file, -1);
    file.text = std::move(text);
    if (Count(file, +1) <= kMaxBytesPerUid) return true;
    Count(file, -1);
    file.text.reset();
    return false;
  }

 private:
  struct File {
    uid_t uid = 0;
    Text text;
  };

  // Returns the user's bytes. A shared text counts once, and a short one not at all.
  size_t Count(const File& file, int change) {
    if (!file.text || file.text->size() < 4096) return 0;
    const std::pair key(file.uid, file.text.get());
    const int holders = holders_[key] += change;
    size_t& bytes = bytes_[file.uid];
    if (change > 0 && holders == 1) bytes += file.text->size();
    if (holders > 0) return bytes;
    holders_.erase(key);
    bytes -= file.text->size();
    if (bytes == 0) bytes_.erase(file.uid);
    return 0;
  }

  uint64_t last_handle_ = 0;
  absl::flat_hash_map<uint64_t, File> files_;
  absl::flat_hash_map<std::pair<uid_t, const std::string*>, int> holders_;
  absl::flat_hash_map<uid_t, size_t> bytes_;
};

}  // namespace accelstat
