// Whole-file reading with a size limit, and buffered writing that reports a full disk.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "proto/base/fd.h"
#include "proto/base/status.h"

namespace accelstat {

// "-" is standard input.
absl::StatusOr<Fd> OpenInput(const std::string& path);

// One read(2), retried on EINTR. Returns 0 at the end.
absl::StatusOr<size_t> ReadSome(int fd, void* data, size_t size);
absl::Status WriteAll(int fd, std::string_view bytes);

// From the descriptor's position to its end. Past the limit, the error is OUT_OF_RANGE.
absl::StatusOr<std::string> ReadToEnd(int fd, size_t max_bytes);
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes);
absl::Status WriteFile(const std::string& path, std::string_view bytes);
// Makes a file's contents, or a folder's names, survive a power cut.
absl::Status SyncPath(const std::string& path);

// The path of a program that is installed beside this one.
std::string SiblingProgram(std::string_view name);

// Where our libnvidia-ml.so.1 is, which is outside the linker's path.
std::string NvmlFolder();

// Streams into a file. The first error is kept and returned by Close.
class FileWriter {
 public:
  // "-" is standard output.
  static absl::StatusOr<FileWriter> Create(const std::string& path, mode_t mode = 0666);

  void Write(std::string_view bytes);
  absl::Status Flush();
  absl::Status Close();

 private:
  FileWriter(std::string path, Fd fd) : path_(std::move(path)), fd_(std::move(fd)) {}

  std::string path_;
  Fd fd_;
  std::string pending_;
  absl::Status status_;
};

}  // namespace accelstat
