#include "proto/base/text_decoder.h"

#include <absl/strings/str_replace.h>

#include "proto/base/text.h"

namespace accelstat {

bool HasUtf16Mark(Bytes start) {
  return AsText(start).starts_with("\xFF\xFE") || AsText(start).starts_with("\xFE\xFF");
}

absl::StatusOr<bool> TextDecoder::Append(std::string& utf8) {
  const Bytes bytes = window_.Peek(64 << 10);
  if (window_.offset() == 0 && HasUtf16Mark(bytes)) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<intptr_t>(converter) == -1) return SystemError("cannot decode UTF-16");
    from_utf16_.reset(converter);
  }
  std::string piece(AsText(bytes));
  size_t left = 0;  // What iconv leaves: half of a character, or an invalid one and all after it.
  if (from_utf16_) {
    std::string decoded(2 * piece.size(), '\0');
    char *in = piece.data(), *out = decoded.data();
    size_t room = decoded.size();
    left = piece.size();
    iconv(from_utf16_.get(), &in, &left, &out, &room);
    piece.assign(decoded.data(), out);
  }
  utf8 += piece;
  window_.Skip(bytes.size() - left);
  if (left < bytes.size()) return true;
  ACCEL_TRY(window_.status());
  if (bytes.empty()) return false;
  return Invalid("byte {}: not UTF-16, though its byte order mark says so", window_.offset());
}

std::string NormalizeText(std::string_view utf8) {
  return absl::StrReplaceAll({utf8.data(), utf8.size()},
                             {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00A0", " "}, {"\uFEFF", ""}});
}

absl::StatusOr<std::string> DecodeText(std::string_view bytes, std::string_view name) {
  if (!HasUtf16Mark(AsBytes(bytes))) return NormalizeText(bytes);  // This saves a copy.
  ByteWindow window(AsBytes(bytes));
  TextDecoder decoder(window);
  std::string utf8;
  absl::StatusOr<bool> more = true;
  while (more.value_or(false)) more = decoder.Append(utf8);
  ACCEL_TRY(At(Printable(name), more.status()));
  return NormalizeText(utf8);
}

}  // namespace accelstat
