#include "opgrad/framework/core/tensor.h"

#include <cmath>
#include <sstream>

#include "opgrad/framework/core/random.h"
#include "opgrad/framework/core/streams.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/tests/errors.h"

namespace opgrad {
namespace {

using ::testing::ElementsAre;

TEST(Tensor, GoesToAStreamAsDoItsTypeAndShape) {
  const Tensor tensor = Tensor::Of({{1, 2.5}});
  std::ostringstream text;
  text << tensor << "; " << tensor.type() << "; " << tensor.shape() << "; " << tensor.dtype();
  EXPECT_EQ(text.str(), "[[1, 2.5]]; float32 [1, 2]; [1, 2]; float32");
}

TEST(Tensor, ReadsNestedLists) {
  const Tensor tensor = Tensor::Of({{1, 2, 3}, {4, 5.5, 6}});
  EXPECT_EQ(tensor.type(), (TensorType{DType::kFloat32, {2, 3}}));
  EXPECT_EQ(ToString(tensor), "[[1, 2, 3], [4, 5.5, 6]]");
  EXPECT_EQ(Tensor::Of(2).shape(), Shape());
  EXPECT_EQ(Tensor::Of({2}).shape(), Shape({1}));
  EXPECT_EQ(Tensor::Of({{2}}).shape(), Shape({1, 1}));
}

TEST(Tensor, RefusesRaggedListsAndValuesThatDoNotFit) {
  EXPECT_ERROR(Tensor::Of({{1, 2}, {3}}), "ragged");
  EXPECT_ERROR(Tensor::Of({1.5}, DType::kInt64), "int64 cannot hold the value 1.5");
  EXPECT_ERROR(Tensor::Of({0x1p63}, DType::kInt64), "int64 cannot hold");
  EXPECT_ERROR(Tensor::Of({256}, DType::kUint8), "uint8 cannot hold the value 256");
}

TEST(Tensor, PacksAnyStrides) {
  const float data[] = {0, 1, 2, 3, 4, 5};
  const auto read = [](const Tensor& tensor) { return tensor.ToVector(); };
  EXPECT_THAT(read(Tensor::Borrow(data, {2, 3}, Strides{1, 2})), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_THAT(read(Tensor::Borrow(data + 5, {3}, Strides{-2})), ElementsAre(5, 3, 1));
  EXPECT_THAT(read(Tensor::Borrow(data + 1, {2, 2}, Strides{1, 0})), ElementsAre(1, 1, 2, 2));
}

TEST(Tensor, CopiesBetweenOverlappingViews) {
  const Tensor tensor = Tensor::Of({1, 2, 3, 4});
  tensor.Rows(1, 4).CopyFrom(tensor.Rows(0, 3));
  EXPECT_THAT(tensor.ToVector(), ElementsAre(1, 1, 2, 3));
}

TEST(Tensor, SaturatesWhenConvertingToIntegers) {
  EXPECT_THAT(Tensor::Of({-1e30, -1.9, NAN, 1e30}).ToVector<int32_t>(),
              ElementsAre(INT32_MIN, -1, 0, INT32_MAX));
}

TEST(Tensor, RefusesMisuse) {
  const float value = 1;
  EXPECT_ERROR(Tensor::Borrow(&value, {}).mutable_data<float>(), "read-only");
  EXPECT_ERROR(Tensor::Of(1).data<double>(), "float32 where float64 is needed");
  EXPECT_ERROR(Tensor().Clone(), "holds nothing");
  EXPECT_ERROR(Tensor(DType::kBool, {-2}), "negative size");
  EXPECT_ERROR(Tensor(DType::kBool, {1LL << 40, 1LL << 40}), "too many elements");
  EXPECT_ERROR(Tensor(DType::kBool, {1LL << 60}), "out of memory");
}

TEST(Shape, TakesIntegersOfAnyTypeInBraces) {
  const std::vector<float> values(3);
  const int64_t rows = 2;
  EXPECT_THAT(Shape{values.size()}.vector(), ElementsAre(3));
  EXPECT_THAT((Shape{-1, rows, values.size()}.vector()), ElementsAre(-1, 2, 3));
  EXPECT_EQ(Tensor::FromVector(values, {values.size(), 1}).shape(), Shape({3, 1}));
  static_assert(!std::is_convertible_v<double, Shape::Size>);
}

TEST(Shape, BroadcastsUnknownSizes) {
  EXPECT_EQ(Broadcast({-1, 1, -1, 0}, {1, 4, 3, -1}), Shape({-1, 4, 3, 0}));
  EXPECT_ERROR(Broadcast({2, 3}, {2}), "[2, 3] and [2] do not broadcast");
}

TEST(Threads, RethrowsFromAWorker) {
  const ThreadLimit limit(2);
  EXPECT_ERROR(
      ParallelFor(2, 1, [](int64_t begin, int64_t) { OPGRAD_REQUIRE(begin == 0, "late"); }),
      "late");
}

TEST(Random, DrawsTheSameInAnyPieces) {
  const RandomKey key = RandomKey{}.Fold(7);
  std::vector<double> whole(11), pieces(11);
  DrawNormal(key, 0, 11, whole.data());
  DrawNormal(key, 5, 6, pieces.data() + 5);
  DrawNormal(key, 0, 5, pieces.data());
  EXPECT_EQ(whole, pieces);
}

}  // namespace
}  // namespace opgrad
