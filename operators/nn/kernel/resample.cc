#include "opgrad/operators/nn/kernel/resample.h"

#include <algorithm>
#include <span>

#include "opgrad/framework/core/threads.h"
#include "opgrad/operators/nn/kernel/resample_loops.h"

namespace opgrad {
namespace {

template <typename T>
ResampleTaps<T> TapsOf(const AxisMap& map, int64_t step) {
  ResampleTaps<T> taps{.first = {0}};
  for (const std::vector<AxisMap::Term>& terms : map.outputs) {
    for (const auto& [source, weight] : terms) {
      taps.all.push_back({source * step, static_cast<T>(weight)});
    }
    taps.first.push_back(std::ssize(taps.all));
  }
  return taps;
}

// Each shuffle starts at the earliest term that is left, and takes the next term of every lane that
// it can reach.
template <typename T>
ResampleShuffles<T> ShufflesOf(const AxisMap& map, int64_t lanes) {
  ResampleShuffles<T> shuffles;
  for (int64_t first = 0; first < std::ssize(map.outputs); first += lanes) {
    std::vector<std::span<const AxisMap::Term>> left(lanes);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      if (first + lane < std::ssize(map.outputs)) left[lane] = map.outputs[first + lane];
      shuffles.zeros.push_back(left[lane].empty() ? 0.0 : -0.0);
    }
    while (!std::ranges::all_of(left, std::ranges::empty)) {
      int64_t offset = std::max<int64_t>(map.inputs - lanes, 0);
      for (const auto& terms : left) {
        if (!terms.empty()) offset = std::min(offset, terms[0].source);
      }
      shuffles.offsets.push_back(offset);
      for (auto& terms : left) {
        const bool reached = !terms.empty() && terms[0].source < offset + lanes;
        shuffles.sources.push_back(reached ? terms[0].source - offset : 0);
        shuffles.weights.push_back(reached ? terms[0].weight : 0);
        if (reached) terms = terms.subspan(1);
      }
    }
    shuffles.first.push_back(std::ssize(shuffles.offsets));
  }
  return shuffles;
}

bool ReadsNeighbours(const std::vector<AxisMap::Term>& terms) {
  return terms.size() < 2 || (terms.size() == 2 && terms[1].source == terms[0].source + 1);
}

}  // namespace

AxisMap AxisMap::Transposed() const {
  AxisMap map{std::ssize(outputs), std::vector<std::vector<Term>>(inputs)};
  for (int64_t output = 0; output < map.inputs; ++output) {
    for (const auto& [source, weight] : outputs[output]) {
      map.outputs[source].push_back({output, weight});
    }
  }
  return map;
}

Call BindResample(const KernelContext& k, std::string_view from, std::string_view to,
                  const AxisMap& rows, const AxisMap& columns, int64_t inner) {
  Call call;
  VisitDType<kFloats>(k.dtype(), [&]<typename T>() {
    const int64_t from_row = columns.inputs * inner, to_row = std::ssize(columns.outputs) * inner;
    const bool grows = std::ssize(rows.outputs) > rows.inputs;
    const ResampleLoop<T> loop = FindResampleLoop<T>();
    const Resampling<T> plan{
        TapsOf<T>(rows, from_row),
        TapsOf<T>(columns, inner),
        inner == 1 ? ShufflesOf<T>(columns, loop.lanes) : ResampleShuffles<T>(),
        rows.inputs * from_row,
        from_row,
        inner,
        grows && std::ranges::all_of(rows.outputs, ReadsNeighbours)};
    const Buffer<T> y = k.Output<T>(to);
    const int64_t count = y.size() / to_row;
    const int parts = PartCount(count, kCheapGrain / 2 / std::max(from_row, to_row));
    call = [=, x = k.Input<T>(from),
            scratch = k.ThreadScratch<T>(std::max(from_row, 2 * (to_row + loop.lanes)))] {
      ParallelParts(parts, [&](int part) {
        loop.run(plan, x.data(), y.data(), PartBegin(count, parts, part),
                 PartBegin(count, parts, part + 1), scratch[part]);
      });
    };
  });
  return call;
}

}  // namespace opgrad
