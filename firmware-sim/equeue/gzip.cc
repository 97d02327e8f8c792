#include "firmware-sim/equeue/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

namespace accelstat::equeue {

absl::StatusOr<std::string> Gunzip(std::string_view bytes, size_t max_bytes) {
  constexpr int kGzipOnly = 16 + MAX_WBITS;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipOnly) != Z_OK) return Invalid("no memory to inflate it");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  std::string text;
  std::array<char, 1 << 16> block;
  for (;;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) {
      return Invalid("byte {}: damaged gzip data: {}", bytes.size() - stream.avail_in,
                     stream.msg != nullptr ? stream.msg : "it ends too soon");
    }
    const size_t got = block.size() - stream.avail_out;
    if (got > max_bytes - text.size()) {
      return Invalid("inflates to more than the limit of {} bytes", max_bytes);
    }
    text.append(block.data(), got);
    if (result == Z_STREAM_END) {
      if (stream.avail_in == 0) return text;
      inflateReset(&stream);
    }
  }
}

}  // namespace accelstat::equeue
