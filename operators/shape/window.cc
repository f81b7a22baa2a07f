#include "opgrad/operators/shape/window.h"

#include <utility>

namespace opgrad {

WindowKernel::WindowKernel(const KernelContext& k, int output)
    : type_(k.type("Out", output)),
      x_(k.Input<std::byte>("X")),
      out_(k.Output<std::byte>("Out", output)) {}

WindowKernel& WindowKernel::Copy(const Window& from, const Window& to) {
  Add(copies_, from, to);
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

WindowKernel& WindowKernel::Embed(const Window& to, double value) {
  value_ = Tensor::Of(value, type_.dtype);
  Window rest(type_.shape);
  if (to.shape.count() == 0 || to.strides != rest.strides) {
    Fill(rest);
  } else {
    // A solid block leaves only its margins to fill, so each element is written once.
    for (int axis = 0; axis < to.shape.rank(); ++axis) {
      const int64_t first = to.offset / rest.strides[axis] % type_.shape[axis];
      const int64_t end = first + to.shape[axis];
      Fill(rest.Narrow(axis, 0, first));
      Fill(rest.Narrow(axis, end, type_.shape[axis] - end));
      rest = rest.Narrow(axis, first, to.shape[axis]);
    }
  }
  return Copy(Window(to.shape), to);
}

void WindowKernel::operator()() const {
  for (const Move& fill : fills_) fill.copy(value_.raw_data(), out_.data() + fill.to_byte);
  for (const Move& move : copies_)
    move.copy(x_.data() + move.from_byte, out_.data() + move.to_byte);
}

void WindowKernel::Add(std::vector<Move>& moves, const Window& from, const Window& to) const {
  if (to.shape.count() == 0) return;
  const int64_t size = SizeOf(type_.dtype);
  moves.push_back({StridedCopy({type_.dtype, to.shape}, from.strides, to.strides),
                   from.offset * size, to.offset * size});
}

void WindowKernel::Fill(const Window& to) {
  Window everywhere(to.shape);
  everywhere.strides = BroadcastStrides({}, to.shape);
  Add(fills_, everywhere, to);
}

AroundAxis::AroundAxis(const Shape& shape, int64_t axis) {
  const int index = NormalizeAxis(axis, shape.rank());
  outer = shape.Slice(0, index).count();
  size = shape[index];
  inner = shape.Slice(index + 1, shape.rank()).count();
}

}  // namespace opgrad
