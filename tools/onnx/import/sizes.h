#pragma once

#include "opgrad/tools/onnx/import/converter.h"

// Arithmetic on sizes and shapes that several families of converters need.
namespace opgrad::onnx {

inline bool Is(const Size& size, int64_t value) { return size.known() && size.value() == value; }

// Whether the two are equal in every run.
bool AreSame(const Size& a, const Size& b);

Size Larger(const Size& a, const Size& b);
Size Product(const Sizes& sizes);

// The sizes of axes [first, last) of x, with `last` held to the rank.
Sizes SizesOf(const Var& x, int first, int last = kMaxRank);
Sizes Joined(std::initializer_list<Sizes> parts);

// first, first + 1, ..., last - 1.
Integers AxisRange(int first, int last);

// 0, 1, ..., count - 1, as int64.
Var Places(const Call& n, const Size& count);

// `x` with axes of size 1 behind it, so that its first axis broadcasts along `axis` of `rank`.
Var AlignAt(const Var& x, int axis, int rank);

// x[start:stop] along one axis.
Var Narrow(const Var& x, int64_t axis, const Size& start, const Size& stop);

// Pad, where a negative amount crops.
Var PadOrCrop(const Var& x, const Sizes& before, const Sizes& after, double value = 0);
Var PadAxis(const Var& x, int64_t axis, const Size& before, const Size& after, double value = 0);

// `x` with one axis taken out and put back at `to`.
Var MoveAxis(const Var& x, int64_t from, int64_t to);

// `x` with each entry along `axis` repeated in place, so often that the axis has `size`.
Var Repeated(const Var& x, int axis, const Size& size);

// `x`, whose first two axes are time and batch in either order, with each sequence's first
// `lengths` steps in reverse.
Var ReversedWithin(const Var& x, const Var& lengths, int64_t time);

void RequireRank(const Var& x, int least, int most = kMaxRank);

}  // namespace opgrad::onnx
