// Small codes, packed into words. Groups of codes make numbers, whose bits run on from word to
// word.

#include <bit>

#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

// Numbers of `digits` digits to a base, the least significant first, along the last axis.
struct Numeral {
  Var Powers(const Call& n) const { return Pow(base, Places(n, digits)); }

  // Zeros fill the last number.
  Var Join(const Call& n, const Var& x) const {
    const Size count = (x.size(-1) + (digits - 1)) / digits;
    return Sum(
        Reshape(Fitted(x, count * digits), Joined({SizesOf(x, 0, x.rank() - 1), {count, digits}})) *
            Powers(n),
        -1);
  }

  Var Split(const Call& n, const Var& x) const {
    return Flatten(Remainder(FloorDivide(Unsqueeze(x, -1), Powers(n)), base), -2, -1);
  }

  static Var Fitted(const Var& x, const Size& size) { return PadAxis(x, -1, 0, size - x.size(-1)); }

  int64_t base, digits;
};

struct Packing {
  Packing(const Call& n, Element storage) : axis(n.Int("axis", -1)), word{2, BitsOf(storage)} {
    OPGRAD_REQUIRE(storage == Element::kUint8 || storage == Element::kUint32,
                   "its words must be uint8 or uint32, not ", storage, ".");
    const int64_t bits = n.Int("bits", 0);
    group = bits >= 1 && bits <= 8 ? Numeral{1 << bits, 1}
                                   : Numeral{n.Int("radix"), n.Int("group_size")};
    OPGRAD_REQUIRE(group.base >= 2 && group.digits >= 1, "it cannot have groups of ", group.digits,
                   " codes below ", group.base, ".");
    int64_t numbers = 1;
    for (int64_t i = 0; i < group.digits; ++i) numbers = MultiplySizes(numbers, group.base);
    binary = {2, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(numbers - 1)))};
  }

  int64_t axis;
  Numeral word, group{}, binary{};
};

Values Pack(Call& n) {
  const Element storage = n.ElementAttr("output_type", Element::kUint8);
  const Packing p(n, storage);
  const Var codes = MoveAxis(As(n[0], DType::kInt64), p.axis, -1);
  const Var words = p.word.Join(n, p.binary.Split(n, p.group.Join(n, codes)));
  return {{As(MoveAxis(words, -1, p.axis), Carrier(storage)), storage}};
}

Values Unpack(Call& n) {
  const Packing p(n, n.ElementAt(0));
  const Var words = MoveAxis(As(n[0], DType::kInt64), p.axis, -1);
  const Var codes = p.group.Split(n, p.binary.Join(n, p.word.Split(n, words)));
  return {Cast(MoveAxis(Numeral::Fitted(codes, n.SizeIn(n[1])), -1, p.axis), DType::kUint8)};
}

const Converters kPacking = {
    {"Pack", 1, "axis bits group_size output_type radix", Pack},
    {"Unpack", 2, "axis bits group_size radix", Unpack},
};

}  // namespace
}  // namespace opgrad::onnx
