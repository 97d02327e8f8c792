#include "proto/base/file.h"

#include <fcntl.h>

#include <filesystem>

#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kIoChunkBytes = 64 << 10;

}  // namespace

absl::StatusOr<Fd> OpenInput(const std::string& path) {
  Fd fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return SystemError("{}: cannot open", Printable(path));
  return fd;
}

absl::StatusOr<size_t> ReadSome(int fd, void* data, size_t size) {
  for (;;) {
    const ssize_t got = read(fd, data, size);
    if (got >= 0) return static_cast<size_t>(got);
    if (errno != EINTR) return SystemError("cannot read");
  }
}

absl::Status WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = write(fd, bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) return SystemError("cannot write");
    if (put > 0) bytes.remove_prefix(static_cast<size_t>(put));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadToEnd(int fd, size_t max_bytes) {
  std::string bytes;
  char chunk[kIoChunkBytes];  // Not cleared: that would cost more than reading a small file.
  for (;;) {
    ACCEL_ASSIGN(const size_t got, ReadSome(fd, chunk, sizeof chunk));
    if (got == 0) return bytes;
    bytes.append(chunk, got);
    if (bytes.size() > max_bytes) {
      return Error(absl::StatusCode::kOutOfRange, "larger than the limit of {} bytes", max_bytes);
    }
  }
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  ACCEL_ASSIGN(const Fd fd, OpenInput(path));
  absl::StatusOr<std::string> bytes = ReadToEnd(fd.get(), max_bytes);
  ACCEL_TRY(At(Printable(path), bytes.status()));
  return bytes;
}

absl::Status WriteFile(const std::string& path, std::string_view bytes) {
  ACCEL_ASSIGN(FileWriter writer, FileWriter::Create(path));
  writer.Write(bytes);
  return writer.Close();
}

absl::Status SyncPath(const std::string& path) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return fd && fsync(fd.get()) == 0 ? absl::OkStatus() : SystemError("cannot sync");
}

std::string SiblingProgram(std::string_view name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(name);
}

std::string NvmlFolder() {
  return std::filesystem::path(SiblingProgram("../lib/accelstat/nvml")).lexically_normal();
}

absl::StatusOr<FileWriter> FileWriter::Create(const std::string& path, mode_t mode) {
  Fd fd(path == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                    : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode));
  if (!fd) return SystemError("{}: cannot create", Printable(path));
  return FileWriter(path, std::move(fd));
}

void FileWriter::Write(std::string_view bytes) {
  pending_.append(bytes);
  if (pending_.size() >= kIoChunkBytes) Flush().IgnoreError();
}

absl::Status FileWriter::Flush() {
  if (status_.ok()) status_ = At(Printable(path_), WriteAll(fd_.get(), pending_));
  pending_.clear();
  return status_;
}

absl::Status FileWriter::Close() {
  ACCEL_TRY(Flush());
  if (close(fd_.Release()) != 0) return SystemError("{}: cannot write", Printable(path_));
  return absl::OkStatus();
}

}  // namespace accelstat
