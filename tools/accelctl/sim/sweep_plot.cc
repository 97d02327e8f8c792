#include "tools/accelctl/sim/sweep_plot.h"

#include <absl/strings/str_replace.h>

#include <cmath>
#include <set>

#include "firmware-sim/model/array_config.h"
#include "tools/accelctl/sim/array_report.h"
#include "tools/accelctl/sim/design_options.h"

namespace accelstat {
namespace {

// The picture and its frame, in pixels. The legend is to the right of the frame.
constexpr int kPlotWidth = 1000, kPlotHeight = 700;
constexpr double kFrameLeft = 90, kFrameRight = 690, kFrameTop = 60, kFrameBottom = 640;
constexpr double kLegendLeft = 715, kLegendLine = 17;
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

// Each orders the legend, and gives a value its label there. What has no limit comes last.
using LegendKey = std::pair<double, std::string>;
LegendKey ArrayKey(const ArrayShape& array) {
  return {array.rows * array.columns, SizeText(array)};
}
LegendKey SramKey(const ArrayShape& array) {
  if (!array.srams) return {INFINITY, "no SRAM limit"};
  return {SizeKb({.srams = array.srams}), SramText(array.srams->kb) + " KB"};
}
LegendKey BandwidthKey(const ArrayShape& array) {
  const double bandwidth = array.srams.value_or(Srams()).bandwidth.value_or(INFINITY);
  return {bandwidth,
          array.has_bandwidth() ? fmt::format("{} B/cycle", bandwidth) : "no bandwidth limit"};
}

size_t IndexOf(const LegendKey& key, const std::set<LegendKey>& keys) {
  return static_cast<size_t>(std::distance(keys.begin(), keys.find(key)));
}
// From 0 for the first to 1 for the last.
double RankOf(const LegendKey& key, const std::set<LegendKey>& keys) {
  return keys.size() == 1
             ? 0.4
             : static_cast<double>(IndexOf(key, keys)) / static_cast<double>(keys.size() - 1);
}

// The array gives the shape, the dataflow the colour, the SRAM the size and the bandwidth the
// shade.
struct MarkerLook {
  size_t shape = 0;
  const char* colour = "#555";
  double sram = 0.25, bandwidth = 0;
  bool unbeaten = false;
};

class Plot {
 public:
  explicit Plot(const std::vector<SweepPoint>& points)
      : points_(points),
        x_(ValuesOf(points, CyclesOf), kFrameLeft, kFrameRight),
        y_(ValuesOf(points, JoulesOf), kFrameBottom, kFrameTop) {
    for (const SweepPoint* point : FastestFirst(points)) {
      if (point->unbeaten) unbeaten_.push_back(point);
    }
    for (const SweepPoint& point : points) {
      arrays_.insert(ArrayKey(point.array));
      srams_.insert(SramKey(point.array));
      bandwidths_.insert(BandwidthKey(point.array));
    }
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
  void Text(double x, double y, std::string_view text, std::string_view style = "") {
    svg_ +=
        fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, XmlText(text));
  }

  void Path(std::string_view path, std::string_view style, std::string_view tip = "") {
    svg_ += fmt::format("<path d=\"{}\" {}>{}</path>\n", path, style,
                        tip.empty() ? "" : fmt::format("<title>{}</title>", tip));
  }

  void Marker(double x, double y, const MarkerLook& look, std::string_view tip = "") {
    const double scale = std::lerp(0.75, 1.75, look.sram);
    Path(
        kArrayMarkers[std::min(look.shape, std::size(kArrayMarkers) - 1)],
        fmt::format(
            R"svg(transform="translate({:.1f} {:.1f}) scale({:.2f})" fill="{}" fill-opacity="{:.2f}" stroke="{}" stroke-width="{:.2f}")svg",
            x, y, scale, look.colour, std::lerp(0.08, 0.9, look.bandwidth),
            look.unbeaten ? "black" : look.colour, (look.unbeaten ? 1.8 : 0.8) / scale),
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
    // Above and to the right of these steps, a design can only be the best by being smaller.
    std::string steps =
        fmt::format("M{:.1f} {}", x_.Pixel(CyclesOf(*unbeaten_.front())), kFrameTop);
    for (double least = INFINITY; const SweepPoint* point : unbeaten_) {
      if (point->energy_pj >= least) continue;
      least = point->energy_pj;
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
    const ArrayShape& array = point.array;
    Marker(
        x_.Pixel(CyclesOf(point)), y_.Pixel(JoulesOf(point)),
        {IndexOf(ArrayKey(array), arrays_), kDataflowColours[static_cast<size_t>(array.dataflow)],
         RankOf(SramKey(array), srams_), RankOf(BandwidthKey(array), bandwidths_), point.unbeaten},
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
    DrawKeyOf(arrays_, [this](const LegendKey& key) { return MarkerLook{IndexOf(key, arrays_)}; });
    DrawKeyOf(srams_,
              [this](const LegendKey& key) { return MarkerLook{.sram = RankOf(key, srams_)}; });
    DrawKeyOf(bandwidths_, [this](const LegendKey& key) {
      return MarkerLook{.bandwidth = RankOf(key, bandwidths_)};
    });
  }

  // Of many values, the last line stands for all the rest.
  void DrawKeyOf(const std::set<LegendKey>& keys,
                 const std::function<MarkerLook(const LegendKey&)>& look_of) {
    legend_y_ += kLegendLine / 2;
    for (size_t left = std::size(kArrayMarkers); const LegendKey& key : keys) {
      const bool rest = --left == 0 && key != *keys.rbegin();
      Marker(kLegendLeft + 7, NextLegendLine() - 4, look_of(key));
      Text(kLegendLeft + 22, legend_y_,
           rest ? fmt::format("{} to {}", key.second, keys.rbegin()->second) : key.second);
      if (rest) return;
    }
  }

  // Each gets a number beside its marker. Those that lie on one spot share it.
  void ListUnbeaten() {
    NextLegendLine();
    Text(kLegendLeft, NextLegendLine(), "Unbeaten (black edge)", R"(font-weight="bold")");
    double last_x = 0, last_y = 0;
    size_t number = 0;
    for (size_t i = 0; i < unbeaten_.size(); ++i) {
      if (NextLegendLine() > kFrameBottom) {
        return Text(kLegendLeft, legend_y_, fmt::format("and {} more", unbeaten_.size() - i));
      }
      const double x = x_.Pixel(CyclesOf(*unbeaten_[i])), y = y_.Pixel(JoulesOf(*unbeaten_[i]));
      if (std::hypot(x - last_x, y - last_y) > 12) {
        Text(
            x - 7, y + 17, std::to_string(++number),
            R"(text-anchor="end" font-weight="bold" stroke="white" stroke-width="3" paint-order="stroke")");
        last_x = x;
        last_y = y;
      }
      Text(kLegendLeft, legend_y_, std::to_string(number), R"(font-weight="bold")");
      Text(kLegendLeft + 22, legend_y_, DesignText(unbeaten_[i]->array));
    }
  }

  const std::vector<SweepPoint>& points_;
  const PlotAxis x_, y_;
  std::set<LegendKey> arrays_, srams_, bandwidths_;
  std::vector<const SweepPoint*> unbeaten_;
  std::string svg_;
  double legend_y_ = kFrameTop - 6;
};

}  // namespace

std::string SweepPlot(std::string_view network, const std::vector<SweepPoint>& points) {
  return Plot(points).Draw(network);
}

}  // namespace accelstat
