#include "tools/accelctl/sim/sweep_plot.h"

#include <absl/strings/str_replace.h>

#include <cmath>

#include "firmware-sim/model/array_config.h"
#include "tools/accelctl/sim/array_report.h"
#include "tools/accelctl/sim/design_options.h"

namespace accelstat {
namespace {

// The picture and its frame, in pixels. The legend is to the right of the frame.
constexpr int kPlotWidth = 1000, kPlotHeight = 600;
constexpr double kFrameLeft = 90, kFrameRight = 690, kFrameTop = 60, kFrameBottom = 540;
constexpr double kLegendLeft = 715, kLegendLine = 18;
constexpr size_t kMaxTitleBytes = 60;

// By dataflow. Okabe and Ito's colours, which the colour-blind can tell apart.
constexpr const char* kDataflowColours[] = {"#0072b2", "#e69f00", "#009e73"};
// By array, as paths around the origin. Further arrays share the last.
constexpr const char* kArrayMarkers[] = {"M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
                                         "M-4.5-4.5h9v9h-9z",
                                         "M0-6l6 10h-12z",
                                         "M0-6.5l6.5 6.5l-6.5 6.5l-6.5-6.5z",
                                         "M0 6l6-10h-12z",
                                         "M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z"};

// "2.5M", or "300µJ".
std::string WithPrefix(double value, std::string_view unit) {
  constexpr const char* kPrefixes[] = {"p", "n", "µ", "m", "", "k", "M", "G", "T", "P", "E"};
  if (value == 0) return "0";
  const double thousands = std::clamp(std::floor(std::log10(value) / 3 + 1e-9), -4.0, 6.0);
  return fmt::format("{:.5g}{}{}", value / std::pow(1000, thousands),
                     kPrefixes[static_cast<size_t>(thousands + 4)], unit);
}

// Maps values to pixels. It is logarithmic if they span more than a factor of ten.
class PlotAxis {
 public:
  PlotAxis(const std::vector<double>& values, double from_pixel, double to_pixel)
      : from_pixel_(from_pixel), to_pixel_(to_pixel) {
    const auto [least, most] = std::ranges::minmax(values);
    logarithmic_ = least > 0 && most > 10 * least;
    double margin = (Scaled(most) - Scaled(least)) * 0.07;
    if (margin == 0) margin = most > 0 ? most / 10 : 1;
    low_ = Scaled(least) - margin;
    high_ = Scaled(most) + margin;
  }

  bool logarithmic() const { return logarithmic_; }
  double Pixel(double value) const {
    return std::lerp(from_pixel_, to_pixel_, (Scaled(value) - low_) / (high_ - low_));
  }

  // Round values within the axis.
  std::vector<double> Ticks() const {
    std::vector<double> ticks;
    if (logarithmic_) {
      for (int power = static_cast<int>(std::floor(low_)); power < high_; ++power) {
        for (const double digit : {1, 2, 5}) {
          if (digit == 1 || high_ - low_ < 4) ticks.push_back(digit * std::pow(10, power));
        }
      }
    } else {
      double step = std::pow(10, std::floor(std::log10((high_ - low_) / 4)));
      for (const double factor : {2.0, 2.5}) step *= (high_ - low_) / step > 9 ? factor : 1;
      const double first = std::ceil(std::max(low_, 0.0) / step);
      for (int i = 0; i < 10; ++i) ticks.push_back((first + i) * step);
    }
    std::erase_if(ticks,
                  [this](double tick) { return Scaled(tick) < low_ || Scaled(tick) > high_; });
    return ticks;
  }

 private:
  double Scaled(double value) const { return logarithmic_ ? std::log10(value) : value; }

  double from_pixel_, to_pixel_;
  bool logarithmic_;
  double low_, high_;
};

std::string XmlText(std::string_view text) {
  // XML also forbids the last two code points of the first plane.
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\xEF\xBF\xBE", "?"}, {"\xEF\xBF\xBF", "?"}});
}

std::string SizeText(const ArrayShape& array) {
  return fmt::format("{}x{}", array.rows, array.columns);
}

std::string DesignText(const ArrayShape& array) {
  std::string text = fmt::format("{} {}", SizeText(array), DataflowName(array.dataflow));
  if (!array.srams) return text + ", no SRAM limit";
  text += fmt::format(", {} KB", SramText(array.srams->kb));
  if (array.srams->bandwidth) text += fmt::format(", {} B/cycle", *array.srams->bandwidth);
  return text;
}

double CyclesOf(const SweepPoint& point) { return static_cast<double>(point.usage.cycles); }
double JoulesOf(const SweepPoint& point) { return point.energy_pj / 1e12; }

std::vector<double> ValuesOf(const std::vector<SweepPoint>& points,
                             double (*value)(const SweepPoint&)) {
  std::vector<double> values(points.size());
  std::ranges::transform(points, values.begin(), value);
  return values;
}

class Plot {
 public:
  explicit Plot(const std::vector<SweepPoint>& points)
      : points_(points),
        x_(ValuesOf(points, CyclesOf), kFrameLeft, kFrameRight),
        y_(ValuesOf(points, JoulesOf), kFrameBottom, kFrameTop) {
    for (const SweepPoint* point : FastestFirst(points)) {
      if (point->unbeaten) unbeaten_.push_back(point);
    }
    // There may be more arrays than markers, so the best get theirs first.
    for (const SweepPoint* point : unbeaten_) NoteSize(point->array);
    for (const SweepPoint& point : points) NoteSize(point.array);
  }

  std::string Draw(std::string_view network) && {
    svg_ = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(font-family="sans-serif" font-size="13">{2}<rect width="{0}" height="{1}" fill="white"/>{2})",
        kPlotWidth, kPlotHeight, '\n');
    const std::string_view end =
        network.substr(network.size() - std::min(network.size(), kMaxTitleBytes));
    Text(kFrameLeft, 35,
         fmt::format("{}: {} simulated design{}", end, points_.size(),
                     points_.size() > 1 ? "s" : ""),
         R"(font-size="17")");
    DrawAxes();
    DrawPoints();
    DrawKey();
    ListUnbeaten();
    return svg_ + "</svg>\n";
  }

 private:
  void NoteSize(const ArrayShape& array) {
    if (std::ranges::count(sizes_, SizeText(array)) == 0) sizes_.push_back(SizeText(array));
  }

  void Text(double x, double y, std::string_view text, std::string_view style = "") {
    svg_ +=
        fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, XmlText(text));
  }

  void Path(std::string_view path, std::string_view style, std::string_view tip = "") {
    svg_ += fmt::format("<path d=\"{}\" {}>{}</path>\n", path, style,
                        tip.empty() ? "" : fmt::format("<title>{}</title>", tip));
  }

  void Marker(double x, double y, size_t shape, const char* colour, bool solid,
              std::string_view tip = "") {
    Path(
        kArrayMarkers[std::min(shape, std::size(kArrayMarkers) - 1)],
        fmt::format(
            R"svg(transform="translate({:.1f} {:.1f})" fill="{}" fill-opacity="{}" stroke="{}")svg",
            x, y, colour, solid ? 1 : 0.2, solid ? "black" : colour),
        tip);
  }

  void DrawAxes() {
    constexpr char kGrid[] = R"(stroke="#e4e4e4")", kCentred[] = R"(text-anchor="middle")";
    for (const double tick : x_.Ticks()) {
      Path(fmt::format("M{:.1f} {}V{}", x_.Pixel(tick), kFrameTop, kFrameBottom), kGrid);
      Text(x_.Pixel(tick), kFrameBottom + 18, WithPrefix(tick, ""), kCentred);
    }
    for (const double tick : y_.Ticks()) {
      Path(fmt::format("M{} {:.1f}H{}", kFrameLeft, y_.Pixel(tick), kFrameRight), kGrid);
      Text(kFrameLeft - 6, y_.Pixel(tick) + 4, WithPrefix(tick, "J"), R"(text-anchor="end")");
    }
    Path(fmt::format("M{} {}H{}V{}H{}z", kFrameLeft, kFrameTop, kFrameRight, kFrameBottom,
                     kFrameLeft),
         R"(fill="none" stroke="#555")");
    const auto scale = [](const PlotAxis& axis) {
      return axis.logarithmic() ? " (log scale)" : "";
    };
    Text((kFrameLeft + kFrameRight) / 2, kFrameBottom + 42, fmt::format("cycles{}", scale(x_)),
         kCentred);
    Text(-(kFrameTop + kFrameBottom) / 2, 20, fmt::format("estimated energy{}", scale(y_)),
         R"svg(text-anchor="middle" transform="rotate(-90)")svg");
  }

  void DrawPoints() {
    // Everything above and to the right of these steps is beaten.
    std::string steps =
        fmt::format("M{:.1f} {}", x_.Pixel(CyclesOf(*unbeaten_.front())), kFrameTop);
    for (const SweepPoint* point : unbeaten_) {
      steps +=
          fmt::format("H{:.1f}V{:.1f}", x_.Pixel(CyclesOf(*point)), y_.Pixel(JoulesOf(*point)));
    }
    Path(fmt::format("{}H{}", steps, kFrameRight),
         R"(fill="none" stroke="#555" stroke-dasharray="4 3")");
    for (const SweepPoint& point : points_) {
      if (!point.unbeaten) DrawPoint(point);
    }
    for (const SweepPoint* point : unbeaten_) DrawPoint(*point);
  }

  void DrawPoint(const SweepPoint& point) {
    const auto shape = std::ranges::find(sizes_, SizeText(point.array)) - sizes_.begin();
    Marker(x_.Pixel(CyclesOf(point)), y_.Pixel(JoulesOf(point)), static_cast<size_t>(shape),
           kDataflowColours[static_cast<size_t>(point.array.dataflow)], point.unbeaten,
           fmt::format("{}: {} cycles, {} uJ", DesignText(point.array), point.usage.cycles,
                       Microjoules(point.energy_pj)));
  }

  double NextLegendLine() { return legend_y_ += kLegendLine; }

  void DrawKey() {
    for (size_t i = 0; i < std::size(kDataflowColours); ++i) {
      const auto dataflow = static_cast<Dataflow>(i);
      const auto has_it = [dataflow](const SweepPoint& point) {
        return point.array.dataflow == dataflow;
      };
      if (std::ranges::none_of(points_, has_it)) continue;
      Path(fmt::format("M{} {}h14", kLegendLeft, NextLegendLine() - 4),
           fmt::format(R"(stroke="{}" stroke-width="6")", kDataflowColours[i]));
      Text(kLegendLeft + 22, legend_y_, DataflowName(dataflow));
    }
    const size_t shapes = std::min(sizes_.size(), std::size(kArrayMarkers));
    for (size_t i = 0; i < shapes; ++i) {
      Marker(kLegendLeft + 7, NextLegendLine() - 4, i, "#555", false);
      const bool shared = i + 1 == shapes && sizes_.size() > shapes;
      Text(kLegendLeft + 22, legend_y_, shared ? "other arrays" : sizes_[i]);
    }
  }

  // Each gets a number beside its marker. Those that lie on one spot share it.
  void ListUnbeaten() {
    NextLegendLine();
    Text(kLegendLeft, NextLegendLine(), "No other design beats", R"(font-weight="bold")");
    double last_x = 0, last_y = 0;
    size_t number = 0;
    for (size_t i = 0; i < unbeaten_.size(); ++i) {
      if (NextLegendLine() > kFrameBottom) {
        return Text(kLegendLeft, legend_y_, fmt::format("and {} more", unbeaten_.size() - i));
      }
      const double x = x_.Pixel(CyclesOf(*unbeaten_[i])), y = y_.Pixel(JoulesOf(*unbeaten_[i]));
      if (std::hypot(x - last_x, y - last_y) > 12) {
        Text(x - 7, y + 17, std::to_string(++number), R"(text-anchor="end" font-weight="bold")");
        last_x = x;
        last_y = y;
      }
      Text(kLegendLeft, legend_y_, std::to_string(number), R"(font-weight="bold")");
      Text(kLegendLeft + 22, legend_y_, DesignText(unbeaten_[i]->array));
    }
  }

  const std::vector<SweepPoint>& points_;
  const PlotAxis x_, y_;
  std::vector<std::string> sizes_;  // Of the arrays, in the order of their markers.
  std::vector<const SweepPoint*> unbeaten_;
  std::string svg_;
  double legend_y_ = kFrameTop - 6;
};

}  // namespace

std::string SweepPlot(std::string_view network, const std::vector<SweepPoint>& points) {
  return Plot(points).Draw(network);
}

}  // namespace accelstat
