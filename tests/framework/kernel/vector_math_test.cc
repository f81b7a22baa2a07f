#include "opgrad/framework/kernel/vector_math.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <functional>
#include <numeric>

#include "opgrad/tests/errors.h"
#include "opgrad/tests/framework/kernel/ulp.h"

namespace opgrad {
namespace {

using LoopGetter = ElementLoop (*)(DType);

// More than an unrolled iteration, a single one and a tail, at the widest vectors.
constexpr int kLongestCount = 4 * 16 + 16 + 15;

template <typename Out, typename... In>
void Apply(ElementLoop loop, int64_t count, Out* output, const In*... inputs) {
  const void* const pointers[] = {inputs...};
  loop(pointers, output, count);
}

template <typename T, typename... More>
T ApplyToOne(LoopGetter function, T x, More... more) {
  T result;
  Apply(function(DTypeOf<T>()), 1, &result, &x, &more...);
  return result;
}

// Memory that ends at an inaccessible page, so that touching anything beyond it is fatal.
class GuardedMemory {
 public:
  GuardedMemory() { EXPECT_EQ(mprotect(start_ + page_, page_, PROT_NONE), 0); }
  ~GuardedMemory() { munmap(start_, 2 * page_); }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

  template <typename T>
  T* Last(int64_t count) {
    return reinterpret_cast<T*>(start_ + page_) - count;
  }

  template <typename T>
  T* CopyToEnd(const T* values, int64_t count) {
    std::copy_n(values, count, Last<T>(count));
    return Last<T>(count);
  }

 private:
  size_t page_ = sysconf(_SC_PAGESIZE);
  char* start_ = static_cast<char*>(
      mmap(nullptr, 2 * page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

template <typename T>
void ExpectWithinBound(const ulp::Function& function, const ulp::Worst<T>& worst) {
  EXPECT_LE(worst.error, function.bound)
      << StrCat(function.name, " of ", worst.x, " (and ", worst.y, ") gave ", worst.result);
}

TEST(UlpTest, MeasuresInTheLastPlaceOfTheExactValue) {
  EXPECT_EQ(ulp::Error(1.0F, 1 + 0x1p-21), 4);
  EXPECT_EQ(ulp::Error(1.0F, 1 - 0x1p-26), 0.25);
  EXPECT_EQ(ulp::Error(0.0F, 0x3p-149), 3);
  EXPECT_EQ(ulp::Error(-0.0F, 0.0), INFINITY);
  EXPECT_EQ(ulp::Error(NAN, 1.0), INFINITY);
  EXPECT_EQ(ulp::Error(1.0F, double{NAN}), INFINITY);
  EXPECT_EQ(ulp::Error(INFINITY, 3e38), INFINITY);
}

TEST(VectorMathTest, StaysWithinBoundsAcrossAllFloats) {
  for (const ulp::Function& function : ulp::Functions()) {
    if (function.arity == 1) ExpectWithinBound(function, ulp::Sweep(function, 131071));
  }
}

TEST(VectorMathTest, RejectsIntegers) {
  EXPECT_ERROR(vectorized::Exp(DType::kInt32), "float32 or float64");
}

template <typename T>
class VectorLoopTest : public testing::Test {
 protected:
  std::mt19937_64 random_{2};
  std::vector<T> xs_ = ulp::RandomValues<T>(kLongestCount, random_);
  std::vector<T> ys_ = ulp::RandomValues<T>(kLongestCount, random_);
  GuardedMemory memory_[3];
};

using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(VectorLoopTest, Floats);

TYPED_TEST(VectorLoopTest, StaysWithinBoundsOnSpecialAndRandomValues) {
  for (const ulp::Function& function : ulp::Functions()) {
    ExpectWithinBound(function, ulp::Sample<TypeParam>(function, 8192));
  }
}

TYPED_TEST(VectorLoopTest, IsExactWhereCallersRelyOnIt) {
  using T = TypeParam;
  const T infinity = std::numeric_limits<T>::infinity();
  EXPECT_EQ(ApplyToOne(vectorized::Exp, T{0}), 1);
  EXPECT_EQ(ApplyToOne(vectorized::Exp, T{-1e9}), 0);
  EXPECT_EQ(ApplyToOne(vectorized::Expm1, -infinity), -1);
  EXPECT_EQ(ApplyToOne(vectorized::Sigmoid, T{0}), 0.5);
  EXPECT_EQ(ApplyToOne(vectorized::Softplus, T{50}), 50);
  for (const LoopGetter function : {vectorized::Sigmoid, vectorized::Tanh, vectorized::Erf}) {
    EXPECT_EQ(ApplyToOne(function, infinity), 1);
  }
}

TYPED_TEST(VectorLoopTest, KeepsTheLeastSubnormalWhereTheSlopeIsOne) {
  namespace v = vectorized;
  const TypeParam least = std::numeric_limits<TypeParam>::denorm_min();
  int index = 0;
  for (const LoopGetter function : {v::Expm1, v::Log1p, v::Sin, v::Tan, v::Asin, v::Atan, v::Sinh,
                                    v::Tanh, v::Asinh, v::Atanh}) {
    SCOPED_TRACE(index++);
    EXPECT_EQ(ApplyToOne(function, least), least);
    EXPECT_EQ(ApplyToOne(function, -least), -least);
  }
}

TYPED_TEST(VectorLoopTest, GivesTheSameBitsAtAnyCountAndPositionAndInPlace) {
  using T = TypeParam;
  for (const ulp::Function& function : ulp::Functions()) {
    const ElementLoop loop = function.loop(DTypeOf<T>());
    std::vector<T> alone(kLongestCount);
    for (int i = 0; i < kLongestCount; ++i) {
      alone[i] = ApplyToOne(function.loop, this->xs_[i], this->ys_[i]);
    }
    for (int count = 0; count <= kLongestCount; ++count) {
      const int first = kLongestCount - count;
      for (int output = 0; output < 3; ++output) {
        T* const arrays[] = {this->memory_[0].CopyToEnd(this->xs_.data() + first, count),
                             this->memory_[1].CopyToEnd(this->ys_.data() + first, count),
                             this->memory_[2].template Last<T>(count)};
        Apply(loop, count, arrays[output], arrays[0], arrays[1]);
        ASSERT_EQ(std::memcmp(arrays[output], alone.data() + first, count * sizeof(T)), 0)
            << function.name << " of " << count << " elements into array " << output;
      }
    }
  }
}

TYPED_TEST(VectorLoopTest, ComparesAsScalarsDo) {
  using T = TypeParam;
  const std::pair<LoopGetter, std::function<bool(T, T)>> comparisons[] = {
      {vectorized::Equal, std::equal_to<T>()},
      {vectorized::NotEqual, std::not_equal_to<T>()},
      {vectorized::Less, std::less<T>()},
      {vectorized::LessEqual, std::less_equal<T>()},
      {vectorized::Greater, std::greater<T>()},
      {vectorized::GreaterEqual, std::greater_equal<T>()}};
  const T values[] = {NAN, -INFINITY, -1, -0.0, 0, std::numeric_limits<T>::denorm_min(), INFINITY};
  for (int i = 0; i < kLongestCount; ++i) {
    this->xs_[i] = values[i % std::size(values)];
    this->ys_[i] = values[i / std::size(values) % std::size(values)];
  }
  for (const auto& [function, compare] : comparisons) {
    for (int count = 0; count <= kLongestCount; ++count) {
      const T* const x = this->memory_[0].CopyToEnd(this->xs_.data(), count);
      const T* const y = this->memory_[1].CopyToEnd(this->ys_.data(), count);
      auto* const bytes = this->memory_[2].template Last<uint8_t>(count);
      Apply(function(DTypeOf<T>()), count, bytes, x, y);
      for (int i = 0; i < count; ++i)
        ASSERT_EQ(bytes[i], compare(x[i], y[i])) << x[i] << " " << y[i];
    }
  }
}

TYPED_TEST(VectorLoopTest, SelectsInPlace) {
  using T = TypeParam;
  for (int count = 0; count <= kLongestCount; ++count) {
    bool* const condition = this->memory_[0].template Last<bool>(count);
    std::generate_n(condition, count, [&] { return this->random_() % 2 == 0; });
    T* const x = this->memory_[1].CopyToEnd(this->xs_.data(), count);
    const T* const y = this->memory_[2].CopyToEnd(this->ys_.data(), count);
    Apply(vectorized::Select(DTypeOf<T>()), count, x, condition, x, y);
    for (int i = 0; i < count; ++i) {
      ASSERT_EQ(std::bit_cast<ulp::Bits<T>>(x[i]),
                std::bit_cast<ulp::Bits<T>>(condition[i] ? this->xs_[i] : y[i]));
    }
  }
}

}  // namespace
}  // namespace opgrad
