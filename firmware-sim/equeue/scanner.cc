#include "firmware-sim/equeue/scanner.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return absl::ascii_isalpha(static_cast<unsigned char>(c)) || c == '_'; }
bool InWord(char c) { return IsLetter(c) || IsDigit(c) || c == '.' || c == '$'; }

}  // namespace

Scanner::Scanner(std::string_view text, std::string_view file) : text_(text), file_(file) {
  Advance(0);
}

void Scanner::FailWith(Place place, const std::string& message) {
  if (ok()) status_ = Invalid("{}:{}:{}: {}", file_, place.line, place.column, message);
  at_ = text_.size();
}

void Scanner::Expected(std::string_view what) {
  Fail(place(), "expected {}, found {}", what,
       at_end() ? "the end of the file" : Quote(text_.substr(at_, WordEnd(at_ + 1) - at_)));
}

void Scanner::Charge(size_t bytes) {
  charged_ += bytes;
  if (charged_ <= kMaxParsedBytes) return;
  Fail(place(), "its ops and names need more than the limit of {} bytes; use loops",
       kMaxParsedBytes);
}

bool Scanner::CheckDepth(size_t depth) {
  if (depth > kMaxNesting) Fail(place(), "nested more than {} deep", kMaxNesting);
  return ok();
}

void Scanner::Advance(size_t bytes) {
  token_end_ = at_ = std::min(at_ + bytes, text_.size());
  while (!at_end()) {
    if (Peek() == '\n') {
      ++line_;
      line_start_ = ++at_;
    } else if (Peek() == ' ' || Peek() == '\t') {
      ++at_;
    } else if (text_.substr(at_).starts_with("//")) {
      at_ = std::min(text_.find('\n', at_), text_.size());
    } else {
      return;
    }
  }
}

size_t Scanner::WordEnd(size_t from) const {
  while (from < text_.size() && InWord(text_[from])) ++from;
  return from;
}

bool Scanner::Take(std::string_view token) {
  if (!text_.substr(at_).starts_with(token)) return false;
  if (InWord(token.back()) && WordEnd(at_ + 1) != at_ + token.size()) return false;
  Advance(token.size());
  return true;
}

void Scanner::Expect(std::string_view token) {
  if (!Take(token)) Expected(Quote(token));
}

std::string_view Scanner::Word(std::string_view what) {
  if (!IsLetter(Peek())) Expected(what);
  const std::string_view word = text_.substr(at_, WordEnd(at_) - at_);
  Advance(word.size());
  return word;
}

std::string_view Scanner::Name(char sigil) {
  if (Peek() != sigil || WordEnd(at_ + 1) == at_ + 1) {
    Expected(fmt::format("a name that starts with {}", sigil));
    return {};
  }
  const std::string_view name = text_.substr(at_, WordEnd(at_ + 1) - at_);
  if (name.size() > kMaxNameBytes) Fail(place(), "a name may have {} bytes", kMaxNameBytes);
  Advance(name.size());
  return name;
}

std::string_view Scanner::String() {
  size_t end = at_ + 1;
  while (end < text_.size() && text_[end] != '"' && text_[end] != '\n') {
    end += text_.substr(end, 2) == "\\\"" || text_.substr(end, 2) == "\\\\" ? 2 : 1;
  }
  if (end >= text_.size() || text_[end] != '"') {
    Fail(place(), "this string has no closing quote");
    return {};
  }
  const std::string_view text = text_.substr(at_ + 1, end - at_ - 1);
  Advance(text.size() + 2);
  return text;
}

std::optional<int64_t> Scanner::Number() {
  std::optional<int64_t> number;
  const size_t digits = at_ + (Peek() == '-' ? 1 : 0);
  if (digits >= text_.size() || !IsDigit(text_[digits])) {
    Expected("a number");
    return number;
  }
  size_t end = WordEnd(digits);
  const std::string_view word = text_.substr(at_, end - at_);
  if (word.find('.') == std::string_view::npos) {
    number = word.starts_with("0x") ? ParseInteger<int64_t>(word.substr(2), 16)
                                    : ParseInteger<int64_t>(word);
    if (!number) Fail(place(), "{} is not a 64-bit integer", Quote(word));
  } else if ((word.back() == 'e' || word.back() == 'E') && end < text_.size() &&
             (text_[end] == '+' || text_[end] == '-')) {
    end = WordEnd(end + 1);
  }
  if (ok()) Advance(end - at_);
  return number;
}

int64_t Scanner::Integer() {
  const Place start = place();
  const std::optional<int64_t> number = Number();
  if (!number) Fail(start, "expected an integer");
  return number.value_or(0);
}

void Scanner::List(std::string_view open, std::string_view close,
                   const std::function<void()>& item) {
  Expect(open);
  if (Take(close)) return;
  do {
    item();
  } while (Take(","));
  Expect(close);
}

std::string_view Scanner::Since(size_t start) const {
  return text_.substr(start, std::max(token_end_, start) - start);
}

void Scanner::SkipBrackets(std::string_view also) {
  constexpr std::string_view kOpeners = "(<[";
  constexpr std::string_view kClosers = ")>]";
  if (kOpeners.find(Peek()) == std::string_view::npos) return Expected("a bracket");
  std::string due;
  do {
    const char c = Peek();
    if (c == '-' && Take("->")) continue;
    if (const size_t kind = kOpeners.find(c); kind != std::string_view::npos) {
      due.push_back(kClosers[kind]);
      if (!CheckDepth(due.size())) return;
    } else if (c == due.back()) {
      due.pop_back();
    } else if (!InWord(c) && std::string_view(",!?*+-:#").find(c) == std::string_view::npos &&
               also.find(c) == std::string_view::npos) {
      return Expected(Quote(std::string(1, due.back())));
    }
    Advance(1);
  } while (!due.empty());
}

std::string_view Scanner::SkipType() {
  const size_t start = at_;
  do {
    if (Peek() == '(') {
      SkipBrackets();
    } else {
      Take("!");
      Word("a type");
      if (Peek() == '<') SkipBrackets();
    }
  } while (Take("->"));
  return Since(start);
}

}  // namespace accelstat::equeue
