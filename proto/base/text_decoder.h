// The one place where a file's bytes become text.
#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>

#include "proto/base/byte_window.h"

namespace accelstat {

bool HasUtf16Mark(Bytes start);

// Turns a stream into UTF-8. The stream is UTF-16 if its byte order mark says so, and otherwise is
// passed on as it is. The window must outlive the decoder.
class TextDecoder {
 public:
  explicit TextDecoder(ByteWindow& window) : window_(window) {}

  // Appends the next piece to `utf8`. Returns false at the end of the stream.
  absl::StatusOr<bool> Append(std::string& utf8);

 private:
  ByteWindow& window_;
  std::unique_ptr<void, int (*)(iconv_t)> from_utf16_{nullptr, iconv_close};
};

// Makes each line end "\n" and each no-break space a space, and drops byte order marks, which
// files joined by cat also have in the middle.
std::string NormalizeText(std::string_view utf8);

// Decodes and normalizes a whole file. An error starts with `name`.
absl::StatusOr<std::string> DecodeText(std::string_view bytes, std::string_view name);

}  // namespace accelstat
