// Reads flatbuffers from a file without loading the file.
//
// Generated accessors need the buffer at one address. Mapping the file would give that, but the
// kernel then makes the weights around each table resident, and a file that shrinks kills the
// process. So the buffer gets a range of empty memory, and only the pages that a table needs are
// copied to their places in it. The verifier checks that copy, one table at a time.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <flatbuffers/flatbuffers.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "firmware-sim/workload/import/model_builder.h"

namespace accelstat::tflite_import {

using Ints = std::vector<int64_t>;

// Some bytes of the file.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;

  bool Holds(const Extent& part) const {
    return part.offset >= offset && part.size <= size && part.offset - offset <= size - part.size;
  }
};

// The file, and the limits on how much of it is read: many tables can share one huge vector, so
// its size bounds nothing. The first error is kept. From then on all reads give zeros or nothing,
// so a caller checks status() only before it reports a result or an error of its own.
class FileSource {
 public:
  explicit FileSource(const ModelFile& file) : file_(file) {}

  Extent whole() const { return {0, file_.size}; }
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& error) { status_.Update(error); }
  void FailAt(uint64_t offset);

  // `count` little-endian signed integers of `width` bytes each.
  Ints ReadInts(uint64_t offset, size_t count, size_t width);
  std::string ReadText(Extent extent);

 private:
  friend class FlatReader;

  bool Charge(uint64_t bytes);
  void ReadPage(Extent extent, void* to);
  void Read(Extent extent, void* to);

  ModelFile file_;
  absl::Status status_;
  uint64_t charged_bytes_ = 0;
  uint64_t pages_ = 0;
};

// One flatbuffer, at any alignment in the file. Positions are offsets in the file.
// A table, and the pointers that it gives, last until the next Open or Root.
class FlatReader {
 public:
  FlatReader(FileSource& source, Extent extent);
  FlatReader(const FlatReader&) = delete;
  ~FlatReader();

  // A verified table. For position 0, or after an error, it is a table of defaults.
  template <typename Table>
  const Table& Open(uint64_t position) {
    if (const auto* table = static_cast<const Table*>(LoadTable(position))) {
      flatbuffers::Verifier verifier(image_, extent_.size);
      if (table->Verify(verifier)) return *table;
      source_.FailAt(position);
    }
    return *static_cast<const Table*>(EmptyTable());
  }

  template <typename Table>
  const Table& Root() {
    return Open<Table>(extent_.offset + Peek(0));
  }

  // These take what a table gave. Null is position 0, or empty. `what` is a plural, for the error.
  uint64_t Position(const void* pointer) const;
  Extent Bytes(const flatbuffers::Vector<uint8_t>* vector) const;
  std::string Name(const flatbuffers::String* text);  // Only a part of a very long one.
  Ints Values(const flatbuffers::Vector<int32_t>* vector, size_t limit, std::string_view what);
  std::vector<uint64_t> Positions(const flatbuffers::Vector<uint32_t>* vector, size_t limit,
                                  std::string_view what);

  FileSource& source() const { return source_; }

 private:
  static const void* EmptyTable();
  void StartImage();
  uint32_t Peek(uint64_t at);
  const void* LoadTable(uint64_t position);
  Ints ReadVector(const void* vector, size_t limit, std::string_view what);

  FileSource& source_;
  Extent extent_;
  uint8_t* image_ = nullptr;
  absl::flat_hash_set<uint64_t> loaded_pages_;
};

}  // namespace accelstat::tflite_import
