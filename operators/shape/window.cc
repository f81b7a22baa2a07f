#include "opgrad/operators/shape/window.h"

#include <utility>

#include "opgrad/framework/core/row_copy.h"
#include "opgrad/framework/core/wide.h"

namespace opgrad {
namespace {

// Writes elements [begin, end) of a solid block, and the gap before each row, so that the result is
// written once and in order. The block starts at `first` of the result's `total` elements.
template <typename T>
void EmbedRows(const StridedWalk<1>& block, int64_t begin, int64_t end, int64_t first,
               int64_t total, T filler, const T* x, T* out) {
  int64_t start = 0;
  if (begin > 0) {
    block.ForEachRow(begin - 1, begin, [&](const auto& at, int64_t) { start = first + at[0] + 1; });
  }
  RunWide([=, &block]<int kBytes>() {
    const T* from = x + begin;
    int64_t next = start;
    block.ForEachRow(begin, end, [&](const auto& at, int64_t length) {
      const int64_t place = first + at[0];
      FillRow<kBytes>(filler, out + next, place - next);
      MoveRow<kBytes>(from, out + place, length);
      from += length, next = place + length;
    });
    if (end == block.count()) FillRow<kBytes>(filler, out + next, total - next);
  });
}

}  // namespace

WindowKernel::WindowKernel(const KernelContext& k, int output)
    : type_(k.type("Out", output)),
      x_(k.Input<std::byte>("X")),
      out_(k.Output<std::byte>("Out", output)) {}

WindowKernel& WindowKernel::Copy(const Window& from, const Window& to) {
  if (to.shape.count() == 0) return *this;
  const int64_t size = SizeOf(type_.dtype);
  copies_.push_back({StridedCopy({type_.dtype, to.shape}, from.strides, to.strides),
                     from.offset * size, to.offset * size});
  return *this;
}

WindowKernel& WindowKernel::Assemble(const Window& from,
                                     const std::vector<std::vector<Stretch>>& axes) {
  Shape whole;
  for (const std::vector<Stretch>& stretches : axes) {
    whole.push_back(0);
    for (const Stretch& stretch : stretches) whole[-1] += stretch.count;
  }
  std::vector<std::pair<Window, Window>> blocks = {{from, Window(whole)}};
  for (int axis = 0; axis < whole.rank(); ++axis) {
    for (const auto& [source, target] : std::exchange(blocks, {})) {
      int64_t next = 0;
      for (const auto& [first, count, step] : axes[axis]) {
        if (count == 0) continue;
        blocks.emplace_back(source.Narrow(axis, first, count, step),
                            target.Narrow(axis, next, count));
        next += count;
      }
    }
  }
  for (const auto& [source, target] : blocks) Copy(source, target);
  return *this;
}

void WindowKernel::operator()() const {
  for (const Move& move : copies_) {
    move.copy(x_.data() + move.from_byte, out_.data() + move.to_byte);
  }
}

Call BindEmbedding(const KernelContext& k, const Window& to, double value) {
  const TensorType& type = k.type("Out");
  const Tensor filler = Tensor::Of(value, type.dtype);
  const Buffer<std::byte> out = k.Output<std::byte>("Out");
  const StridedWalk<1> walk(to.shape, {to.strides});
  const bool solid = to.strides == PackedStrides(type.shape) && walk.steps()[0] == 1;
  if (!solid || 4 * walk.count() < type.shape.count()) {
    const StridedCopy fill(type, BroadcastStrides({}, type.shape), PackedStrides(type.shape));
    return [=, copy = WindowKernel(k).Copy(Window(to.shape), to)] {
      fill(filler.raw_data(), out.data());
      copy();
    };
  }
  Call call;
  VisitElement(SizeOf(type.dtype), [&]<typename T>(T) {
    call = [=, x = k.Input<std::byte>("X"), total = type.shape.count(), first = to.offset] {
      ParallelFor(walk.count(), kCheapGrain, [&](int64_t begin, int64_t end) {
        EmbedRows(walk, begin, end, first, total, *static_cast<const T*>(filler.raw_data()),
                  reinterpret_cast<const T*>(x.data()), reinterpret_cast<T*>(out.data()));
      });
    };
  });
  return call;
}

}  // namespace opgrad
