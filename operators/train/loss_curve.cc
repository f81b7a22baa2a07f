#include "opgrad/operators/train/loss_curve.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "opgrad/framework/core/printable.h"

namespace opgrad {
namespace {

constexpr size_t kMostPoints = 400;
constexpr double kWidth = 720, kHeight = 400, kLeft = 72, kRight = 692, kTop = 52, kBottom = 348;

// Maps values from `low` to `high`, widened to round numbers, onto pixels from `from` to `to`.
class Axis {
 public:
  Axis(double low, double high, bool logarithmic, double least_tick, double from, double to)
      : logarithmic_(logarithmic), from_(from), to_(to) {
    low = Scaled(low);
    high = Scaled(high);
    const double span = std::max({high - low, 1e-4 * std::abs(high), 1e-30});
    const double rough = std::max(span / 7, logarithmic ? 1 : least_tick);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    tick_ = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    first_ = std::floor(low / tick_);
    last_ = std::max(std::ceil(high / tick_), first_ + 1);
  }

  double Pixel(double value) const {
    return from_ + (Scaled(value) / tick_ - first_) / (last_ - first_) * (to_ - from_);
  }

  std::vector<double> Ticks() const {
    std::vector<double> ticks;
    for (int i = 0; i <= last_ - first_; ++i) {
      const double at = (first_ + i) * tick_;
      ticks.push_back(logarithmic_ ? std::pow(10, at) : at);
    }
    return ticks;
  }

 private:
  double Scaled(double value) const { return logarithmic_ ? std::log10(value) : value; }

  bool logarithmic_;
  double from_, to_;
  double tick_, first_, last_;  // The ends count ticks.
};

std::vector<Series::Point> Drawable(const Series& series) {
  std::vector<Series::Point> points = series.points;
  std::erase_if(points, [](const Series::Point& point) {
    return !(std::abs(point[0]) < 1e300 && std::abs(point[1]) < 1e300);
  });
  return points;
}

std::string Text(double x, double y, std::string_view anchor, std::string_view xml) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor,
                     xml);
}

std::string Line(double x1, double y1, double x2, double y2, std::string_view colour,
                 int width = 1) {
  return fmt::format(
      "<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" stroke=\"{}\" stroke-width=\"{}\"/>\n", x1, y1, x2,
      y2, colour, width);
}

std::string Frame(const Axis& x, const Axis& y) {
  std::string svg;
  for (double value : y.Ticks()) {
    svg += Line(kLeft, y.Pixel(value), kRight, y.Pixel(value), "#e4e4e4");
    svg += Text(kLeft - 8, y.Pixel(value) + 4, "end", fmt::format("{:.6g}", value));
  }
  for (double step : x.Ticks()) {
    svg += Line(x.Pixel(step), kBottom, x.Pixel(step), kBottom + 5, "#888");
    svg += Text(x.Pixel(step), kBottom + 19, "middle", fmt::format("{:.0f}", step));
  }
  return svg + Line(kLeft, kBottom, kRight, kBottom, "#888") +
         Text((kLeft + kRight) / 2, kBottom + 40, "middle", "step");
}

// With its entry of the legend at `legend`.
std::string Curve(const std::vector<Series::Point>& points, const Axis& x, const Axis& y,
                  std::string_view name, std::string_view colour, double legend) {
  constexpr size_t kMostDots = 40;
  if (points.empty()) return "";
  std::string path, dots;
  for (const auto& [step, value] : points) {
    path += fmt::format("{:.1f},{:.1f} ", x.Pixel(step), y.Pixel(value));
    if (points.size() > kMostDots) continue;
    dots += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3\" fill=\"{}\"/>\n",
                        x.Pixel(step), y.Pixel(value), colour);
  }
  return fmt::format(
             "<polyline points=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"1.5\" "
             "stroke-linejoin=\"round\"/>\n",
             path, colour) +
         dots + Line(legend, 26, legend + 18, 26, colour, 3) + Text(legend + 24, 30, "start", name);
}

}  // namespace

void Series::Add(int64_t step, double value) {
  const Point point = {static_cast<double>(step), value};
  if (!points.empty() && filled < stride) {
    ++filled;
    for (int i : {0, 1}) points.back()[i] += (point[i] - points.back()[i]) / filled;
    return;
  }
  if (points.size() >= kMostPoints) {
    for (size_t at = 0; at < points.size() / 2; ++at) {
      for (int i : {0, 1}) points[at][i] = (points[2 * at][i] + points[2 * at + 1][i]) / 2;
    }
    points.resize(points.size() / 2);
    stride *= 2;
  }
  points.push_back(point);
  filled = 1;
}

std::string DrawLossCurve(std::string_view loss_name, const Series& training,
                          const Series& validation) {
  const std::vector<Series::Point> first = Drawable(training), second = Drawable(validation);
  double last_step = 1, low = INFINITY, high = -low;
  for (const auto* points : {&first, &second}) {
    for (const auto& [step, value] : *points) {
      last_step = std::max(last_step, step);
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }
  if (low > high) low = 0, high = 1;
  const Axis x(0, last_step, false, 1, kLeft, kRight);
  const Axis y(low, high, low > 1e-300 && high > 50 * low, 0, kBottom, kTop);
  return fmt::format(
             "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
             "viewBox=\"0 0 {0} {1}\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#333\">\n"
             "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
             "<text x=\"{2}\" y=\"30\" font-size=\"15\" font-weight=\"bold\">{3}</text>\n",
             kWidth, kHeight, kLeft, XmlText(loss_name)) +
         Frame(x, y) + Curve(first, x, y, "training", "#2f6db5", kRight - 180) +
         Curve(second, x, y, "validation", "#d9730d", kRight - 84) + "</svg>\n";
}

}  // namespace opgrad
