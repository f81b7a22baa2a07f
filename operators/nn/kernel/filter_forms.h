#pragma once

#include "opgrad/operators/nn/kernel/convolution.h"

// W is stored as [out, in, taps]. Products with channels-last images need it as packed right-hand
// matrices (ProductSpec::packed_b), and give its gradient in other orders too.
namespace opgrad {

// [taps * in, out] for a convolution, and [out, taps * in] for the gradient of X.
template <typename T>
Preparation FiltersForPatches(const ConvGeometry& g);

// For each of Winograd's points, [in, out] for a convolution and [out, in] for the gradient of X.
// The matrices share the bytes equally.
template <typename T>
Preparation FiltersForWinograd(const ConvGeometry& g);

// These write W's gradient, given as a sum over `parts` of [taps * in, out], or of an [out, in] for
// each point with `point_stride` between them. The second overwrites the first part, and returns
// whether the result is finite.
template <typename T>
void FiltersFromPatches(const ConvGeometry& g, PartScratch<T> sums, int parts, T* w);
template <typename T>
bool FiltersFromWinograd(const ConvGeometry& g, PartScratch<T> sums, int parts,
                         int64_t point_stride, T* w);

}  // namespace opgrad
