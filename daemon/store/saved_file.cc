#include "daemon/store/saved_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "daemon/store/migrations/migrate.h"
#include "daemon/store/schema.h"
#include "proto/base/file.h"

namespace accelstat {
namespace {

absl::Status OpenAndCheck(const std::string& path, SavedFile& file) {
  // SQLite would take an empty file for a new database, and delete the log beside it.
  if (FileBytes(path) < 1024) return absl::DataLossError("it is missing, too short, or not a file");
  ACCEL_ASSIGN(file.sql, Sql::OpenFile(path, false));
  ACCEL_ASSIGN(const auto application, file.sql->Number("PRAGMA application_id"));
  if (application != kApplicationId) return Invalid("it is another program's database");
  ACCEL_ASSIGN(const auto version, file.sql->Number("PRAGMA user_version"));
  file.version = version.value_or(0);
  if (file.version < 1 || file.version > kStateVersion) {
    return Invalid("it has version {}, and this acceld reads versions 1 to {}{}", file.version,
                   kStateVersion,
                   file.version > kStateVersion ? ", so it needs a newer acceld" : "");
  }
  return file.sql->Run("SELECT * FROM devices LIMIT 0");  // This reads the list of tables.
}

// SQLite reads nothing without the pages that list the tables. But those are the same in every
// state of a version, so we lay the ones of an empty state over a private mapping of the file.
Sql::Opened OpenUnderNewSchema(const std::string& path, absl::Status (*create_tables)(Sql&)) {
  ACCEL_ASSIGN(const auto empty, Sql::OpenInMemory());
  ACCEL_TRY(create_tables(*empty));
  ACCEL_ASSIGN(std::string image, empty->Image());
  std::fill_n(&image[28], 4, '\0');  // The number of pages: 0 has SQLite go by the size.
  const size_t size = FileBytes(path);
  if (size < image.size()) return absl::DataLossError("it is too short");

  ACCEL_ASSIGN(const Fd fd, OpenInput(path));
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd.get(), 0);
  if (mapped == MAP_FAILED) return SystemError("cannot read");
  std::shared_ptr<uint8_t> bytes(static_cast<uint8_t*>(mapped),
                                 [size](uint8_t* at) { munmap(at, size); });
  ACCEL_ASSIGN(const auto page_size, empty->Number("PRAGMA page_size"));
  const auto page_bytes = static_cast<size_t>(page_size.value_or(1));
  for (size_t at = 0; at < image.size(); at += page_bytes) {
    ACCEL_ASSIGN(const auto table, empty->Number("SELECT 1 FROM sqlite_master WHERE rootpage = ?",
                                                 {at / page_bytes + 1}));
    if (!table) std::copy_n(&image[at], page_bytes, bytes.get() + at);
  }
  return Sql::OpenImage(std::move(bytes), size);
}

// The version is lost with the first page, so it is the one whose table of usage can be read.
void OpenWithoutSchema(const std::string& path, SavedFile& file) {
  struct Layout {
    int64_t version;
    absl::Status (*create_tables)(Sql&);
    const char* probe;
  };
  file.sql.reset();
  for (const Layout layout : {Layout{kStateVersion, CreateTables, "SELECT * FROM usage LIMIT 1"},
                              {2, CreateVersion2Tables, "SELECT * FROM history LIMIT 1"}}) {
    Sql::Opened sql = OpenUnderNewSchema(path, layout.create_tables);
    if (!sql.ok() || !(*sql)->Run(layout.probe).ok()) continue;
    file.sql = *std::move(sql);
    file.version = layout.version;
    return;
  }
}

}  // namespace

uint64_t FileBytes(const std::string& path) {
  std::error_code error;
  const uint64_t bytes = std::filesystem::file_size(path, error);
  return error ? 0 : bytes;
}

std::string SuccessorOf(const std::string& path) {
  if (access((path + ".next").c_str(), F_OK) == 0) return path + ".next";
  return IsVersion2Successor(path + "-wal") ? path + "-wal" : "";
}

absl::StatusOr<SavedFile> OpenSavedFile(const std::string& path) {
  if (const std::string next = SuccessorOf(path); !next.empty()) return OpenSavedFile(next);
  SavedFile file{.bytes = FileBytes(path) + FileBytes(path + "-wal")};
  if (access(path.c_str(), R_OK) != 0) {
    if (errno != ENOENT) return SystemError("cannot read");
    if (file.bytes == 0) return file;
  }
  absl::Status status = OpenAndCheck(path, file);
  if (status.ok()) return file;
  if (!absl::IsDataLoss(status)) return status;
  file.damage = Message(status);
  OpenWithoutSchema(path, file);
  return file;
}

}  // namespace accelstat
