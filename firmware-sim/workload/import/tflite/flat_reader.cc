#include "firmware-sim/workload/import/tflite/flat_reader.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

namespace accelstat::tflite_import {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kMaxPagesRead = 1 << 18;
constexpr size_t kMaxPagesHeld = 256;
constexpr uint64_t kMaxChargedBytes = 128 << 20;
constexpr uint64_t kChargePerItem = 48;  // So that empty tables and vectors count too.
constexpr uint64_t kMaxFlatBufferBytes = (uint64_t{1} << 31) - 2;
constexpr uint64_t kMaxVtableBytes = 4 + 2 * 14;  // No table of schema.fbs has more slots.
constexpr uint64_t kNameBytesKept = 260;          // Enough for ModelBuilder to see that it is cut.

}  // namespace

void FileSource::FailAt(uint64_t offset) {
  Fail(Invalid("is cut short or damaged: the data at byte {} is malformed or points past the end",
               offset));
}

bool FileSource::Charge(uint64_t bytes) {
  charged_bytes_ += kChargePerItem + bytes;
  if (charged_bytes_ > kMaxChargedBytes) {
    Fail(Invalid("its tables, names and shapes are past the limit of {} MiB",
                 kMaxChargedBytes >> 20));
  }
  return status_.ok();
}

void FileSource::Read(Extent extent, void* to) {
  if (!whole().Holds(extent)) FailAt(extent.offset);
  for (uint64_t done = 0; done < extent.size && status_.ok();) {
    const ssize_t got = pread(file_.fd, static_cast<char*>(to) + done, extent.size - done,
                              static_cast<off_t>(extent.offset + done));
    if (got > 0) done += static_cast<uint64_t>(got);
    if (got == 0) Fail(Invalid("was cut short while it was being read"));
    if (got < 0 && errno != EINTR) Fail(SystemError("cannot be read"));
  }
}

void FileSource::ReadPage(Extent extent, void* to) {
  if (++pages_ > kMaxPagesRead) {
    Fail(Invalid("its tables are so scattered that they take more than the limit of {} reads",
                 kMaxPagesRead));
  }
  Read(extent, to);
}

Ints FileSource::ReadInts(uint64_t offset, size_t count, size_t width) {
  Ints values(count);
  if (count == 0 || !Charge(count * sizeof(int64_t))) return values;
  std::string bytes(count * width, '\0');
  Read({offset, bytes.size()}, bytes.data());
  const size_t unused_bits = 64 - 8 * width;
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(&values[i], &bytes[i * width], width);
    values[i] = values[i] << unused_bits >> unused_bits;  // Extends the sign.
  }
  return values;
}

std::string FileSource::ReadText(Extent extent) {
  if (!Charge(extent.size)) return "";
  std::string text(extent.size, '\0');
  Read(extent, text.data());
  return text;
}

// A file over 2 GB has its flatbuffer at the start, and its weights after that.
FlatReader::FlatReader(FileSource& source, Extent extent)
    : source_(source), extent_{extent.offset, std::min(extent.size, kMaxFlatBufferBytes)} {
  StartImage();
}

FlatReader::~FlatReader() {
  if (image_ != nullptr) munmap(image_, extent_.size + kPageBytes);
}

void FlatReader::StartImage() {
  const size_t bytes = extent_.size + kPageBytes;
  if (image_ != nullptr) munmap(image_, bytes);
  image_ = nullptr;
  loaded_pages_.clear();
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return source_.Fail(SystemError("cannot reserve addresses for it"));
  madvise(memory, bytes, MADV_NOHUGEPAGE);  // Or each page touched could take 2 MiB.
  image_ = static_cast<uint8_t*>(memory);
}

// Loads the page of the buffer's byte `at`, and gives the word there. Outside the buffer it is 0.
uint32_t FlatReader::Peek(uint64_t at) {
  if (at >= extent_.size || !source_.status().ok()) return 0;
  const uint64_t page = at - at % kPageBytes;
  if (loaded_pages_.insert(page).second) {
    source_.ReadPage({extent_.offset + page, std::min(kPageBytes, extent_.size - page)},
                     image_ + page);
  }
  uint32_t word = 0;
  std::memcpy(&word, image_ + at, sizeof(word));
  return word;
}

// Loads all that the verifier and the accessors will read: the vtable, each field, and the count
// that a field points at if it is a vector. Nothing is trusted yet, and nothing needs to be.
const void* FlatReader::LoadTable(uint64_t position) {
  if (position == 0 || !source_.Charge(0)) return nullptr;
  if (loaded_pages_.size() > kMaxPagesHeld) StartImage();
  const uint64_t table = position - extent_.offset;
  if (table == 0 || table >= extent_.size) source_.FailAt(position);
  const uint64_t vtable = table - static_cast<uint64_t>(static_cast<int32_t>(Peek(table)));
  const uint64_t vtable_bytes = std::min<uint64_t>(Peek(vtable) & 0xffff, kMaxVtableBytes);
  for (uint64_t slot = 4; slot < vtable_bytes; slot += 2) {
    const uint64_t field = table + (Peek(vtable + slot) & 0xffff);
    if (field != table) Peek(field + Peek(field));
  }
  return source_.status().ok() ? image_ + table : nullptr;
}

const void* FlatReader::EmptyTable() {
  static constexpr uint32_t kWords[] = {0x0004'0004, 4};  // A vtable without slots, and its table.
  return &kWords[1];
}

uint64_t FlatReader::Position(const void* pointer) const {
  if (pointer == nullptr) return 0;
  return extent_.offset + static_cast<uint64_t>(static_cast<const uint8_t*>(pointer) - image_);
}

Extent FlatReader::Bytes(const flatbuffers::Vector<uint8_t>* vector) const {
  return vector == nullptr ? Extent{} : Extent{Position(vector->Data()), vector->size()};
}

std::string FlatReader::Name(const flatbuffers::String* text) {
  if (text == nullptr) return "";
  const uint64_t kept = std::min<uint64_t>(text->size(), kNameBytesKept);
  std::string start = source_.ReadText({Position(text->Data()), kept});
  // Of the names of fused ops, which ';' joins, the first is the op's own.
  if (kept == text->size() || start.find(';', 1) != std::string::npos) return start;
  return source_.ReadText({Position(text->Data()) + text->size() - kept, kept});
}

Ints FlatReader::ReadVector(const void* vector, size_t limit, std::string_view what) {
  if (vector == nullptr) return {};
  const size_t count = flatbuffers::ReadScalar<uint32_t>(vector);
  if (count > limit) source_.Fail(Invalid("has {} {}, past the limit of {}", count, what, limit));
  if (!source_.status().ok()) return {};
  return source_.ReadInts(Position(vector) + 4, count, 4);
}

Ints FlatReader::Values(const flatbuffers::Vector<int32_t>* vector, size_t limit,
                        std::string_view what) {
  return ReadVector(vector, limit, what);
}

std::vector<uint64_t> FlatReader::Positions(const flatbuffers::Vector<uint32_t>* vector,
                                            size_t limit, std::string_view what) {
  std::vector<uint64_t> positions;
  uint64_t entry = Position(vector);
  for (const int64_t offset : ReadVector(vector, limit, what)) {
    entry += 4;
    if (offset <= 0) source_.FailAt(entry);
    positions.push_back(entry + static_cast<uint64_t>(offset));
  }
  return positions;
}

}  // namespace accelstat::tflite_import
