#include "tools/probes/script.h"

#include <algorithm>
#include <cctype>

#include "proto/base/text.h"
#include "proto/base/text_decoder.h"
#include "tools/probes/compile.h"
#include "tools/probes/statement.h"

namespace accelstat::ct {
namespace {

absl::StatusOr<std::vector<Range>> ParseList(std::string_view text, std::string_view prefix) {
  if (!text.starts_with(prefix))
    return Invalid("expected a list such as {}1,4-6, not {}", prefix, Quote(text));
  std::vector<Range> ranges;
  for (const std::string_view item : Split(text.substr(prefix.size()), ',')) {
    const size_t dash = item.find('-');
    const auto first = ParseInteger<uint32_t>(item.substr(0, dash));
    const auto last = dash == item.npos ? first : ParseInteger<uint32_t>(item.substr(dash + 1));
    if (!first || !last)
      return Invalid("{} in the {} list is not N or N-M, in 32-bit decimal", Quote(item), prefix);
    if (*first > *last) return Invalid("the range {} runs backwards", Quote(item));
    ranges.push_back({*first, *last});
  }
  return ranges;
}

// Capped, so that a product of two cannot overflow.
uint64_t ListSize(const std::vector<Range>& ranges) {
  uint64_t size = 0;
  for (const Range& range : ranges) size += uint64_t{range.last} - range.first + 1;
  return std::min(size, kMaxProbes + 1);
}

bool IsFileName(std::string_view text) {
  return !text.empty() && text.size() <= kMaxNameBytes &&
         std::all_of(text.begin(), text.end(), [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '/';
         });
}

absl::StatusOr<Clause> ParseHeader(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, ':');
  const std::string_view kind = text.substr(0, text.find(':'));
  Clause clause;
  if (kind == "begin" || kind == "end") {
    if (parts.size() > 2) return Invalid("expected {0} or {0}:ucLIST, not {1}", kind, Quote(text));
    clause.type = kind == "begin" ? ProbeType::kBegin : ProbeType::kEnd;
    clause.bare = parts.size() == 1;
    if (clause.bare) return clause;
  } else if (kind == "jprobe") {
    if (parts.size() != 4)
      return Invalid("expected jprobe:FILE:ucLIST:lineLIST, not {}", Quote(text));
    if (!IsFileName(parts[1])) {
      return Invalid("a file's name is 1 to {} letters, digits, '_', '.' and '/', not {}",
                     kMaxNameBytes, Quote(parts[1]));
    }
    clause.file = parts[1];
    const bool annotation = parts[3].starts_with("annotation");
    clause.type = annotation ? ProbeType::kAnnotation : ProbeType::kLine;
    ACCEL_ASSIGN(clause.indexes, ParseList(parts[3], annotation ? "annotation" : "line"));
  } else if (kind == "tracepoint") {
    if (parts.size() != 3) return Invalid("expected tracepoint:ucLIST:idLIST, not {}", Quote(text));
    clause.type = ProbeType::kTracepoint;
    ACCEL_ASSIGN(clause.indexes, ParseList(parts[2], "id"));
  } else if (kind == "profile") {
    const auto rate = parts.size() == 3 && text.ends_with("hz")
                          ? ParseInteger<uint32_t>(parts[2].substr(0, parts[2].size() - 2))
                          : std::nullopt;
    if (!rate) return Invalid("expected profile:ucLIST:RATEhz, not {}", Quote(text));
    clause.type = ProbeType::kProfile;
    clause.indexes = {{*rate, *rate}};
  } else {
    return Invalid("{} does not start a probe; {}", Quote(text),
                   Suggest(kind, {"begin", "end", "jprobe", "tracepoint", "profile"}));
  }
  ACCEL_ASSIGN(clause.ucs, ParseList(parts[kind == "jprobe" ? 2 : 1], "uc"));
  return clause;
}

class ScriptParser {
 public:
  explicit ScriptParser(Script& script) : script_(script) {}

  absl::Status Line(std::string_view text, size_t line) {
    if (state_ == State::kBlock || state_ == State::kMetadata) return BlockLine(text, line);
    if (text.starts_with('#')) {
      script_.generated |= text.starts_with(kGeneratedMark);
      NoteLayer(text);
      return absl::OkStatus();
    }
    if (state_ == State::kOutside) return Header(text, line);
    if (state_ == State::kAfterHeader) {
      state_ = State::kBody;
      return text == "{" ? absl::OkStatus() : Invalid("expected '{{' alone, not {}", Quote(text));
    }
    if (text == "}") {
      state_ = State::kOutside;
      return statements_.in_buffer() ? Invalid("a buffer lacks its ']'") : absl::OkStatus();
    }
    if (text == "@blockopen") {
      state_ = State::kBlock;
      block_line_ = line;
      block_has_code_ = false;
      return absl::OkStatus();
    }
    std::vector<Statement>& own = script_.clauses.back().statements;
    const size_t before = own.size();
    ACCEL_TRY(statements_.Parse(text, line, own));
    return CountStatements(own.size() - before);
  }

  absl::Status Finish() const {
    if (state_ == State::kBlock || state_ == State::kMetadata)
      return Invalid("{}:{}: @blockopen has no @blockclose", script_.name, block_line_);
    if (state_ != State::kOutside)
      return Invalid("{}:{}: this probe has no closing '}}'", script_.name,
                     script_.clauses.back().line);
    if (script_.clauses.empty()) return Invalid("{}: the script has no probe", script_.name);
    return absl::OkStatus();
  }

 private:
  enum class State : uint8_t { kOutside, kAfterHeader, kBody, kBlock, kMetadata };

  absl::Status Header(std::string_view text, size_t line) {
    const bool opens = text.size() > 1 && text.ends_with('{');
    ACCEL_ASSIGN(Clause clause, ParseHeader(Trim(text.substr(0, text.size() - (opens ? 1 : 0)))));
    clause.line = line;
    copies_ = ListSize(clause.ucs) * ListSize(clause.indexes);
    probes_ += copies_;
    if (probes_ > kMaxProbes)
      return Invalid("the lists expand to more than {} probes; narrow their ranges", kMaxProbes);
    if (clause.type == ProbeType::kBegin || clause.type == ProbeType::kEnd) {
      for (const Range& range : clause.ucs) {
        for (uint64_t uc = range.first; uc <= range.last; ++uc) {
          const auto [first, added] = edges_.try_emplace({clause.type, uc}, line);
          if (!added) return Invalid("uc{} already has this probe, on line {}", uc, first->second);
        }
      }
    }
    script_.clauses.push_back(std::move(clause));
    state_ = opens ? State::kBody : State::kAfterHeader;
    return absl::OkStatus();
  }

  absl::Status BlockLine(std::string_view text, size_t line) {
    const bool comment = text.starts_with('#');
    const std::string_view remark = comment ? Trim(text.substr(1)) : "";
    if (state_ == State::kMetadata) {
      if (!comment) return Invalid("expected a '#' line of metadata, or # COUNTER_METADATA_END");
      if (remark == "COUNTER_METADATA_END") {
        state_ = State::kBlock;
      } else {
        script_.metadata.append(remark).append("\n");
      }
    } else if (remark == "COUNTER_METADATA_BEGIN") {
      if (script_.metadata_line != 0)
        return Invalid("there is COUNTER_METADATA already, on line {}", script_.metadata_line);
      script_.metadata_line = line;
      state_ = State::kMetadata;
    } else if (text == "@blockclose") {
      state_ = State::kBody;
    } else if (!comment && !std::exchange(block_has_code_, true)) {
      Statement& statement = script_.clauses.back().statements.emplace_back();
      statement.line = block_line_;
      statement.action = kPython;
      return CountStatements(1);
    }
    return absl::OkStatus();
  }

  // Printable can expand a byte to four, so a generated name may be four times the usual limit.
  void NoteLayer(std::string_view comment) {
    constexpr std::string_view kMark = "# LAYER line";
    if (!comment.starts_with(kMark)) return;
    comment.remove_prefix(kMark.size());
    const size_t space = comment.find(' ');
    const auto line = ParseInteger<uint32_t>(comment.substr(0, space));
    if (line && space != comment.npos)
      script_.layer_names[*line] = comment.substr(space + 1, kMaxNameBytes * 4);
  }

  absl::Status CountStatements(size_t added) {
    expanded_statements_ += added * copies_;
    if (expanded_statements_ <= kMaxStatements) return absl::OkStatus();
    return Invalid("the probes expand to more than {} statements", kMaxStatements);
  }

  Script& script_;
  StatementParser statements_;
  State state_ = State::kOutside;
  size_t block_line_ = 0;
  bool block_has_code_ = false;
  uint64_t copies_ = 0;  // Of the open clause.
  uint64_t probes_ = 0;
  uint64_t expanded_statements_ = 0;
  std::map<std::pair<ProbeType, uint64_t>, size_t> edges_;  // The line of each begin and end.
};

}  // namespace

absl::StatusOr<Script> ParseScript(std::string_view bytes, std::string_view name) {
  Script script;
  script.name = Printable(name);
  if (bytes.size() > kMaxScriptBytes)
    return Invalid("{}: a script is at most {} bytes", script.name, kMaxScriptBytes);
  ACCEL_ASSIGN(const std::string text, DecodeText(bytes, name));
  ScriptParser parser(script);
  for (size_t at = 0, line = 1; at < text.size(); ++line) {
    const size_t end = std::min(text.find('\n', at), text.size());
    const std::string_view own = Trim(std::string_view(text).substr(at, end - at));
    at = end + 1;
    if (own.empty()) continue;
    const absl::Status status = own.size() > kMaxLineBytes
                                    ? Invalid("a line is at most {} bytes", kMaxLineBytes)
                                    : parser.Line(own, line);
    if (!status.ok()) return At(fmt::format("{}:{}", script.name, line), status);
  }
  ACCEL_TRY(parser.Finish());
  return script;
}

}  // namespace accelstat::ct
