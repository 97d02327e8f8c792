#pragma once

#include <functional>

#include "firmware-sim/equeue/program.h"

namespace accelstat::equeue {

// Reads the tokens of MLIR text on demand. After an error it keeps that error and acts as if at the
// end. The text and the file name must outlive it.
class Scanner {
 public:
  Scanner(std::string_view text, std::string_view file);

  template <typename... Args>
  void Fail(Place place, fmt::format_string<Args...> format, Args&&... args) {
    FailWith(place, fmt::format(format, std::forward<Args>(args)...));
  }
  void Expected(std::string_view what);
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  // Counts memory against kMaxParsedBytes.
  void Charge(size_t bytes);
  size_t charged() const { return charged_; }
  // Fails past kMaxNesting. Returns ok().
  bool CheckDepth(size_t depth);

  // These four are about the next token.
  Place place() const { return {line_, static_cast<uint32_t>(at_ - line_start_ + 1)}; }
  size_t offset() const { return at_; }
  char Peek() const { return at_end() ? '\0' : text_[at_]; }
  bool at_end() const { return at_ >= text_.size(); }

  // Punctuation or a whole word.
  bool Take(std::string_view token);
  void Expect(std::string_view token);
  std::string_view Word(std::string_view what);
  // With its sigil, as in "%x".
  std::string_view Name(char sigil);
  std::string_view String();
  // None for a float.
  std::optional<int64_t> Number();
  int64_t Integer();
  // Any number of items, with commas between them.
  void List(std::string_view open, std::string_view close, const std::function<void()>& item);
  // The text from that offset to the end of the last token taken.
  std::string_view Since(size_t start) const;

  // Types say nothing about timing, so they are only checked for balance.
  std::string_view SkipType();
  // `also` has the characters that may be inside, besides those of a type.
  void SkipBrackets(std::string_view also = "");

 private:
  void FailWith(Place place, const std::string& message);
  void Advance(size_t bytes);
  size_t WordEnd(size_t from) const;

  std::string_view text_;
  std::string_view file_;
  size_t at_ = 0;
  size_t token_end_ = 0;
  size_t charged_ = 0;
  size_t line_start_ = 0;
  uint32_t line_ = 1;
  absl::Status status_;
};

}  // namespace accelstat::equeue
