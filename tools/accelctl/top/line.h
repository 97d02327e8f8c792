// Styled text measured in terminal cells, and the bars and graphs drawn with it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/accelctl/top/rates.h"

namespace accelstat::top {

enum class Style : uint8_t { kPlain, kBold, kDim, kHeading, kGood, kWarning, kBad, kGraph };

// A piece that is shown whole or not at all, such as a word, or a figure with its label and unit.
struct Span {
  std::string text;
  Style style = Style::kPlain;
};
using Line = std::vector<Span>;

// Printable, and padded to `width` cells; it is never cut.
std::string Pad(std::string_view text, int width);
int Width(std::string_view text);
int Width(const Line& line);
// Leaves out the first span that does not fit whole, and all after it. Blanks at a span's end need
// no room. What the locale cannot show becomes '?'.
void Clip(Line& line, int width);
void Append(Line& line, const Line& more);

// An estimate has a ~ before it.
std::string Percent(Share share, bool estimated);
Line Bar(double fraction, int width, Style style, bool unicode);
// One of `rows` rows, counted from the top, with the newest value on the right.
std::string GraphRow(const std::deque<Share>& history, int width, int row, int rows, bool unicode);

}  // namespace accelstat::top
