#include <algorithm>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"

namespace opgrad {
namespace {

template <typename T>
struct Box {
  explicit Box(const T* corners)
      : low{std::min(corners[0], corners[2]), std::min(corners[1], corners[3])},
        high{std::max(corners[0], corners[2]), std::max(corners[1], corners[3])} {}

  T area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  T IntersectionOverUnion(const Box& other) const {
    T shared = 1;
    for (int axis : {0, 1}) {
      shared *= std::max<T>(
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0);
    }
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  T low[2], high[2];
};

// Writes the kept boxes' positions from `kept` on, and returns their end.
template <typename T>
int64_t* Suppress(const T* boxes, const T* scores, int64_t count, T threshold, int64_t* kept,
                  int64_t most) {
  // A heap, since the search usually ends long before the worst candidates.
  std::vector<int64_t> heap;
  for (int64_t i = 0; i < count; ++i) {
    if (!std::isnan(scores[i])) heap.push_back(i);
  }
  const auto worse = [&](int64_t a, int64_t b) {
    return scores[a] < scores[b] || (scores[a] == scores[b] && a > b);
  };
  std::ranges::make_heap(heap, worse);
  std::vector<Box<T>> chosen;
  for (; !heap.empty() && std::ssize(chosen) < most; heap.pop_back()) {
    std::ranges::pop_heap(heap, worse);
    const Box<T> box(boxes + 4 * heap.back());
    const auto covers = [&](const Box<T>& other) {
      return box.IntersectionOverUnion(other) > threshold;
    };
    if (std::ranges::any_of(chosen, covers)) continue;
    chosen.push_back(box);
    *kept++ = heap.back();
  }
  return kept;
}

TensorType KeptType(const OpInfo& op) {
  const Shape &boxes = op.shape("Boxes"), &scores = op.shape("Scores"), most = op.ShapeAttr("most");
  OPGRAD_REQUIRE(scores.rank() == 3 && Compatible(boxes, Shape{scores[0], scores[2], 4}),
                 op.Describe("Boxes"), " and ", op.Describe("Scores"),
                 "; they must be [batch, boxes, 4] and [batch, classes, boxes].");
  OPGRAD_REQUIRE(op.shape("IouThreshold").rank() == 0 && most.rank() == 1,
                 "IouThreshold and `most` must each be one number.");
  return {DType::kInt64, {scores[0], scores[1], most[0]}};
}

}  // namespace

OPGRAD_REGISTER_OP(nms)
    .Doc(
        "Non-maximum suppression. Boxes is [batch, boxes, 4], each two opposite corners, and "
        "Scores is [batch, classes, boxes]. For each image and class, goes from the best score "
        "down, and keeps a box unless its intersection over union with a kept one is above "
        "IouThreshold. The first wins a tie, and a score of NaN leaves its box out. The result is "
        "[batch, classes, most]: the int64 positions of the kept boxes, and then -1.")
    .Input("Boxes")
    .Input("Scores")
    .Input("IouThreshold")
    .Output("Out")
    .SizesAttr("most", "Most", "How many boxes to keep at most, for each image and class.")
    .Shape(KeptType)
    .Kernel([]<typename T>(const KernelContext& k) {
      const Shape& shape = k.shape("Out");
      const int64_t classes = shape[1], most = shape[2], count = k.shape("Scores")[2];
      const T *boxes = k.Input<T>("Boxes").data(), *scores = k.Input<T>("Scores").data();
      const T threshold = k.Input<T>("IouThreshold")[0];
      int64_t* out = k.Output<int64_t>("Out").data();
      ParallelFor(shape[0] * classes, kCheapGrain / (count + 1), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          int64_t* kept = out + row * most;
          std::fill(Suppress(boxes + row / classes * count * 4, scores + row * count, count,
                             threshold, kept, most),
                    kept + most, -1);
        }
      });
    })
    .NotDifferentiable()
    .Example({{"Boxes", {{{0.0, 0.0, 2.0, 2.0}, {0.0, 0.0, 2.0, 3.0}, {5.0, 5.0, 6.0, 6.0}}}},
              {"Scores", {{{0.8, 0.9, 0.1}}}},
              {"IouThreshold", 0.5}},
             {{"Out", {{{1, 2, -1}}}}}, {{"most", 3}})
    .Sample({{"Boxes", Draw({2, 9, 4})}, {"Scores", Draw({2, 3, 9})}, {"IouThreshold", 0.2}},
            {{"most", 4}})
    .Invalid({{"Boxes", Draw({1, 2, 4})}, {"Scores", Draw({1, 1, 3})}, {"IouThreshold", 0.5}},
             {{"most", 1}}, "[batch, boxes, 4]");

}  // namespace opgrad
