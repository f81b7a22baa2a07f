#include "opgrad/framework/testing/slope_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace opgrad::testing {
namespace {

constexpr int kDirections = 2;
constexpr int kRedraws = 4;
constexpr double kShrink = 8;

// In float32 a third redraw would leave a step whose rounding hides any fault.
constexpr int kCoarseRedraws = 2;

// Both sides along one direction.
struct Probe {
  // Infinite if a side is not finite.
  double gap() const {
    const double distance = std::abs(claim.slope - numeric.slope);
    return std::isnan(distance) || std::isnan(numeric.roughness) ? INFINITY : distance;
  }
  bool agrees() const { return std::isfinite(gap()) && gap() <= tolerance; }
  double signal() const { return std::max(claim.terms, numeric.terms); }

  // Whether the function, and not its derivative, may be to blame for the gap.
  bool rough() const {
    if (std::isnan(numeric.roughness)) return true;
    if (std::isfinite(claim.slope)) return gap() <= numeric.roughness;
    return !numeric.all_finite || numeric.roughness > 1e-2 * numeric.terms + 64 * numeric.rounding;
  }

  Direction direction;
  double step;
  Claim claim;
  Difference numeric;
  double tolerance;
};

class LeafCheck {
 public:
  LeafCheck(const SlopeCheck& check, int leaf)
      : check_(check), leaf_(leaf), length_(check.differencer.Length(leaf)) {}

  CheckResult Run(RandomKey key) const {
    const int redraws = check_.differencer.coarse() ? kCoarseRedraws : kRedraws;
    double step = check_.differencer.Step(length_);
    std::vector<double> gaps;
    for (int draw = 0;; ++draw, step /= kShrink) {
      const std::vector<double> slice = DrawSlice(key.Fold(draw));
      Probe probe = Measure({leaf_, 0, slice}, step);
      if (draw == 0) probe = Sharpened(probe);
      if (probe.agrees()) return {};
      if (!probe.rough()) {
        const double noise = Noise(probe, key);
        if (probe.gap() <= probe.tolerance + std::min(noise, MostNoise(probe))) return {};
        if (!(probe.gap() <= noise)) {
          // Kinks can cancel in a sum, but not in one element.
          const Probe element = Narrowed(probe);
          if (element.agrees() || !element.rough()) return Failure(probe, element);
        }
      }
      gaps.push_back(probe.gap());
      if (draw < redraws) continue;
      return Vanishes(gaps) ? CheckResult() : NotDifferentiable(Narrowed(probe));
    }
  }

 private:
  // One draw covers all checked leaves. This one's slice is then brought to unit length.
  std::vector<double> DrawSlice(RandomKey key) const {
    int64_t first = 0, total = 0;
    for (int leaf : check_.native.checked()) {
      if (leaf == leaf_) first = total;
      total += check_.native.values()[leaf].count();
    }
    std::vector<double> all(total);
    DrawNormal(key, 0, total, all.data());
    all = ToDirection(std::move(all));
    std::vector<double> slice(all.begin() + first, all.begin() + first + value().count());
    const double norm =
        std::sqrt(std::inner_product(slice.begin(), slice.end(), slice.begin(), 0.0));
    for (double& d : slice) d /= norm;
    return slice;
  }

  Probe Measure(const Direction& direction, double step) const {
    Probe probe{direction, step, check_.claim(direction, {}),
                check_.differencer.Along(direction, step, check_.weights)};
    const double signal = std::isfinite(probe.claim.terms) ? probe.signal() : probe.numeric.terms;
    probe.tolerance = check_.relative_tolerance * signal + probe.numeric.rounding;
    return probe;
  }

  // Where a small input feeds a large output, rounding drowns the difference and anything would
  // pass. Longer steps bring it out, for as long as the function stays smooth across them.
  Probe Sharpened(Probe probe) const {
    for (int i = 0; i < 3 && !check_.differencer.coarse(); ++i) {
      if (!(probe.numeric.rounding > 1e-4 * probe.signal())) break;
      try {
        const Probe longer = Measure(probe.direction, 100 * probe.step);
        // From afar, a staircase can look like a straight line.
        const double drift = std::abs(longer.numeric.slope - probe.numeric.slope);
        if (!(longer.numeric.roughness <= 8 * longer.numeric.rounding)) break;
        if (drift > 2 * probe.numeric.rounding) break;
        probe = longer;
      } catch (const Error&) {
        break;  // The step has left the function's domain.
      }
    }
    return probe;
  }

  // How far the claim moves with the last bits of its inputs. A derivative that cancels to nearly 0
  // is all rounding, which no tolerance relative to itself allows for.
  double Noise(const Probe& probe, RandomKey key) const {
    double most = 0;
    for (int i = 0; i < 6; ++i) {
      const Claim moved = check_.claim(probe.direction, key.Fold("jitter").Fold(i));
      most = std::max(most, std::abs(moved.slope - probe.claim.slope));
    }
    return 16 * most;
  }

  // More than this is not rounding but a jump in the derivative.
  double MostNoise(const Probe& probe) const {
    return 100 * check_.relative_tolerance * (probe.signal() + probe.numeric.size / length_);
  }

  // Bisects down to the element with the widest gap.
  Probe Narrowed(Probe probe) const {
    while (probe.direction.values.size() > 1) {
      const auto [leaf, first, values] = probe.direction;
      const auto half = static_cast<int64_t>(values.size() / 2);
      const Probe low = Measure({leaf, first, values.first(half)}, probe.step);
      const Probe high = Measure({leaf, first + half, values.subspan(half)}, probe.step);
      probe = low.gap() >= high.gap() ? low : high;
    }
    return probe;
  }

  // At a kink the gap stays as the step shrinks. Where it falls with the step, as for x^5 at 0, the
  // differences are converging on the claim.
  static bool Vanishes(const std::vector<double>& gaps) {
    const auto stays = [](double before, double after) { return !(after < before / 2); };
    return std::ranges::adjacent_find(gaps, stays) == gaps.end() &&
           gaps.back() < 1e-3 * gaps.front() && std::isfinite(gaps.front());
  }

  static std::string Values(const Probe& probe, double unit) {
    return StrCat("is ", probe.claim.slope / unit + 0.0, ", but finite differences give ",
                  probe.numeric.slope / unit + 0.0, " (tolerance ",
                  static_cast<float>(probe.tolerance / std::abs(unit)), ")");
  }

  CheckResult Failure(const Probe& whole, const Probe& element) const {
    const std::string detail =
        element.agrees()
            ? StrCat("along a random direction ", Values(whole, 1), ", most of all ",
                     Place(element))
            : StrCat(Place(element), " ", Values(element, element.direction.values[0]));
    const char* const hint = element.numeric.all_finite
                                 ? ""
                                 : " Some outputs are not finite: does the input need a Domain?";
    return {CheckResult::kFailed, name(),
            StrCat(check_.what, " of ", Quoted(name()), " ", detail, ".", hint, " Seed ",
                   check_.seed, ".")};
  }

  CheckResult NotDifferentiable(const Probe& element) const {
    return {CheckResult::kNotDifferentiable, name(),
            StrCat("not differentiable here: ", Quoted(name()), " is ",
                   value().ToVector()[element.direction.first], " ", Place(element),
                   ", where the function has a kink or a jump or is not finite. Seed ", check_.seed,
                   ".")};
  }

  std::string Place(const Probe& element) const {
    return StrCat("at ", PositionOf(value().shape(), element.direction.first));
  }
  const std::string& name() const { return check_.native.leaves()[leaf_].name(); }
  const Tensor& value() const { return check_.native.values()[leaf_]; }

  const SlopeCheck& check_;
  int leaf_;
  double length_;
};

}  // namespace

CheckResult SlopeCheck::Run() const {
  CheckResult worst;
  for (int leaf : native.checked()) {
    if (native.values()[leaf].count() == 0) continue;
    const LeafCheck check(*this, leaf);
    for (int i = 0; i < kDirections; ++i) {
      CheckResult result = check.Run(KeyOf(seed).Fold("direction").Fold(i));
      if (result.verdict == CheckResult::kFailed) return result;
      if (worst) worst = std::move(result);
    }
  }
  return worst;
}

}  // namespace opgrad::testing
