#include "opgrad/framework/kernel/matrix_product.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

#include "opgrad/framework/core/random.h"
#include "opgrad/framework/core/tensor.h"
#include "opgrad/tests/errors.h"

namespace opgrad {
namespace {

// An array that ends at a page which cannot be touched, so that even a stray read crashes.
template <typename T>
class GuardedArray : public std::span<T> {
 public:
  GuardedArray(int64_t count, T value) {
    const int64_t page = getpagesize();
    bytes_ = (count * sizeof(T) / page + 3) * page;
    pages_ = static_cast<char*>(mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
    mprotect(pages_ + page, bytes_ - 2 * page, PROT_READ | PROT_WRITE);
    std::span<T>::operator=(
        {reinterpret_cast<T*>(pages_ + bytes_ - page) - count, static_cast<size_t>(count)});
    std::fill_n(this->data(), count, value);
  }
  ~GuardedArray() { munmap(pages_, bytes_); }
  GuardedArray(const GuardedArray&) = delete;
  GuardedArray& operator=(const GuardedArray&) = delete;

 private:
  char* pages_;
  int64_t bytes_;
};

// A guarded matrix of seeded values, with NaN in the gaps between its rows or columns.
template <typename T>
struct TestMatrix {
  TestMatrix(int64_t rows, int64_t columns, MatrixLayout layout, std::string_view seed)
      : layout(layout),
        memory(rows * columns == 0 ? 0 : Index(rows - 1, columns - 1) + 1, NAN),
        data(memory.data()) {
    std::vector<T> values(rows * columns);
    DrawUniform(RandomKey().Fold(seed), 0, rows * columns, values.data());
    for (int64_t i = 0; i < rows * columns; ++i) at(i / columns, i % columns) = values[i] - 0.5;
  }

  int64_t Index(int64_t i, int64_t j) const {
    return i * layout.row_stride + j * layout.column_stride;
  }
  T& at(int64_t i, int64_t j) const { return data[Index(i, j)]; }

  MatrixLayout layout;
  GuardedArray<T> memory;
  T* data;
};

struct Sizes {
  int64_t m, n, k;
};

// Bit 0 of `layouts` transposes A, and bit 1 transposes B.
template <typename T>
ProductSpec SpecOf(Sizes sizes, int layouts = 0, int64_t gap = 0) {
  const auto [m, n, k] = sizes;
  const MatrixLayout a = layouts & 1 ? MatrixLayout{1, m + gap} : MatrixLayout{k + gap, 1};
  const MatrixLayout b = layouts & 2 ? MatrixLayout{1, k + gap} : MatrixLayout{n + gap, 1};
  return {DTypeOf<T>(), m, n, k, a, b, n + gap};
}

template <typename T>
struct Operands {
  explicit Operands(const ProductSpec& spec)
      : spec(spec),
        a(spec.m, spec.k, spec.a, "a"),
        b(spec.k, spec.n, spec.b, "b"),
        c(spec.m, spec.n, {spec.c_row_stride, 1}, "c") {
    if (!spec.accumulate) std::ranges::fill(c.memory, NAN);
  }

  // Also checks that the epilogue sees each element once, with its final value.
  void Multiply(int threads) {
    const ThreadLimit limit(threads);
    const auto packing = spec.packed_b ? PackingOfB(spec) : std::nullopt;
    ProductSpec bound = spec;
    bound.packed_b = packing.has_value();
    const MatrixProduct product(bound);
    ASSERT_LE(product.parts(), threads);
    ASSERT_EQ(product.scratch_bytes() % kAlignment, 0);
    const GuardedArray<T> scratch(product.parts() * product.scratch_bytes() / sizeof(T), NAN);
    const ThreadMemory shares = {scratch.data(), product.scratch_bytes()};
    const GuardedArray<T> panels(packing ? packing->bytes / sizeof(T) : 0, NAN);
    if (packing) packing->make(b.data, panels.data());
    std::vector<int> visits(spec.m * spec.n);
    std::vector<T> seen(c.memory.begin(), c.memory.end());
    product(a.data, packing ? panels.data() : b.data, c.data, shares,
            [&](const ProductBlock& block) {
              EXPECT_LT(block.part, product.parts());
              EXPECT_TRUE(block.row_begin < block.row_end && block.column_begin < block.column_end);
              for (int64_t i = block.row_begin; i < block.row_end; ++i) {
                for (int64_t j = block.column_begin; j < block.column_end; ++j) {
                  ++visits[i * spec.n + j];
                  seen[c.Index(i, j)] = c.at(i, j);
                }
              }
            });
    EXPECT_EQ(std::ranges::count(visits, 1), spec.m * spec.n);
    EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(seen)), std::as_bytes(c.memory)));
  }

  // Compares with a plain triple loop: everywhere, or on a large product at spread-out elements.
  void Check(int threads) {
    SCOPED_TRACE(StrCat(spec.m, " x ", spec.n, " x ", spec.k, ", A ", spec.a.row_stride, ":",
                        spec.a.column_stride, ", B ", spec.b.row_stride, ":", spec.b.column_stride,
                        ", ", threads, " threads"));
    const std::vector<T> before(c.memory.begin(), c.memory.end());
    Multiply(threads);
    const int64_t step = spec.m * spec.n * spec.k < 1'000'000 || spec.m * spec.n < 100 ? 1 : 97;
    for (int64_t at = spec.m * spec.n - 1; at >= 0; at -= step) {
      const int64_t i = at / spec.n, j = at % spec.n;
      long double sum = 0;
      for (int64_t p = 0; p < spec.k; ++p) sum += static_cast<long double>(a.at(i, p)) * b.at(p, j);
      const double expected = spec.alpha * sum + (spec.accumulate ? before[c.Index(i, j)] : 0);
      if (std::isfinite(expected)) {
        ASSERT_NEAR(c.at(i, j), expected, 8 * kEpsilon * std::sqrt(spec.k + 1)) << i << ", " << j;
      } else {
        ASSERT_THAT(double{c.at(i, j)}, ::testing::NanSensitiveDoubleEq(expected))
            << i << ", " << j;
      }
    }
  }

  static constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
  ProductSpec spec;
  TestMatrix<T> a, b, c;
};

template <typename T>
class MatrixProductTest : public ::testing::Test {};
using FloatTypes = ::testing::Types<float, double>;
TYPED_TEST_SUITE(MatrixProductTest, FloatTypes);

// Every layout, with gaps, accumulation and thread counts taking turns.
template <typename T>
void CheckEachLayout(std::initializer_list<Sizes> all_sizes) {
  int turn = 0;
  for (const Sizes& sizes : all_sizes) {
    for (int layouts = 0; layouts < 4; ++layouts, ++turn) {
      ProductSpec spec = SpecOf<T>(sizes, layouts, turn % 5 < 2 ? 3 : 0);
      spec.accumulate = turn % 7 < 3;
      spec.alpha = turn % 7 % 2 == 0 ? 1 : -0.75;
      Operands<T>(spec).Check(turn % 3 + 1);
    }
  }
}

TYPED_TEST(MatrixProductTest, MatchesATripleLoopAroundTheTileSizes) {
  for (int64_t m : {1, 2, 3, 5, 6, 7, 9, 13, 20}) {
    for (int64_t n : {1, 2, 4, 8, 10, 16, 17, 40, 67}) {
      CheckEachLayout<TypeParam>({{m, n, 1}, {m, n, 2}, {m, n, 13}, {m, n, 67}});
    }
  }
}

TYPED_TEST(MatrixProductTest, MatchesATripleLoopAcrossBlocksAndThreads) {
  CheckEachLayout<TypeParam>({{131, 135, 300}, {530, 70, 65}, {33, 601, 263}, {520, 530, 70}});
}

TYPED_TEST(MatrixProductTest, MatchesATripleLoopOnNarrowShapes) {
  CheckEachLayout<TypeParam>({{1, 1100, 90},
                              {4200, 1, 30},
                              {3, 300, 300},
                              {300, 3, 300},
                              {257, 10, 300},
                              {200, 1100, 1},
                              {600, 64, 2}});
}

TYPED_TEST(MatrixProductTest, MatchesATripleLoopOnLongSums) {
  CheckEachLayout<TypeParam>({{1, 1, 70001}, {7, 5, 20000}, {20, 33, 8193}});
  Operands<TypeParam>(SpecOf<TypeParam>({2, 515, 4100})).Check(1);
}

TYPED_TEST(MatrixProductTest, HandlesEmptySizes) {
  CheckEachLayout<TypeParam>({{3, 5, 0}, {0, 5, 3}, {5, 0, 3}, {0, 0, 0}});
}

TYPED_TEST(MatrixProductTest, ReadsBroadcastRows) {
  ProductSpec spec = SpecOf<TypeParam>({130, 140, 150});
  spec.a.row_stride = spec.b.row_stride = 0;
  Operands<TypeParam> operands(spec);
  std::ranges::fill(operands.a.memory, 0.25);
  std::ranges::fill(operands.b.memory, 2);
  operands.Check(1);
}

TYPED_TEST(MatrixProductTest, KeepsNanAndInfinityToTheirRowsAndColumns) {
  for (const Sizes& sizes : {Sizes{7, 19, 9}, {9, 2, 70}, {70, 70, 70}}) {
    for (int layouts = 0; layouts < 4; ++layouts) {
      Operands<TypeParam> operands(SpecOf<TypeParam>(sizes, layouts));
      operands.a.at(1, 2) = NAN;
      operands.a.at(5, 8) = INFINITY;
      operands.b.at(8, 0) = 0;
      operands.spec.alpha = layouts == 3 ? 0 : 1;
      operands.Check(1);
    }
  }
}

TYPED_TEST(MatrixProductTest, ReadsAPackedB) {
  for (const Sizes& sizes : {Sizes{7, 65, 2}, {33, 200, 300}, {20, 1100, 70}, {9, 530, 4200}}) {
    for (int layouts = 0; layouts < 4; ++layouts) {
      ProductSpec spec = SpecOf<TypeParam>(sizes, layouts, 3);
      spec.packed_b = true;
      spec.accumulate = layouts == 1;
      Operands<TypeParam>(spec).Check(1 + layouts);
    }
  }
}

TYPED_TEST(MatrixProductTest, RepeatsItsBitsWhateverThreadsAreFree) {
  for (const Sizes& sizes : {Sizes{150, 130, 140}, {16, 16, 9000}}) {
    Operands<TypeParam> operands(SpecOf<TypeParam>(sizes));
    const MatrixProduct product(operands.spec, 3);
    const std::shared_ptr<void> scratch = Allocate(3 * product.scratch_bytes());
    const auto run = [&](int threads) {
      const ThreadLimit limit(threads);
      Tensor c(operands.spec.dtype, {sizes.m, sizes.n});
      product(operands.a.data, operands.b.data, c.mutable_raw_data(),
              {scratch.get(), product.scratch_bytes()});
      return c;
    };
    EXPECT_EQ(product.parts(), 3);
    EXPECT_TRUE(Identical(run(3), run(1)));
  }
}

TYPED_TEST(MatrixProductTest, RunsInsideAParallelLoop) {
  Operands<TypeParam> operands(SpecOf<TypeParam>({100, 90, 80}, 2));
  operands.Check(1);
  const MatrixProduct product(operands.spec, 1);
  const ThreadLimit limit(3);
  ParallelParts(3, [&](int) {
    std::vector<TypeParam> c(operands.c.memory.size());
    product(operands.a.data, operands.b.data, c.data(), {Allocate(product.scratch_bytes()).get()});
    EXPECT_TRUE(std::ranges::equal(c, operands.c.memory));
  });
}

TEST(MatrixProduct, SumsMillionsOfTermsAccurately) {
  constexpr int64_t kTerms = 3'000'000;
  const std::vector<float> tenths(2 * kTerms, 0.1F), ones(2 * kTerms, 1);
  for (const Sizes& sizes : {Sizes{1, 1, kTerms}, {2, 2, kTerms}}) {
    for (int layouts = 0; layouts < 4; ++layouts) {
      const MatrixProduct product(SpecOf<float>(sizes, layouts), 1);
      float c[4];
      product(tenths.data(), ones.data(), c, {Allocate(product.scratch_bytes()).get()});
      EXPECT_NEAR(c[0] / (0.1 * kTerms), 1, 5e-6);
    }
  }
}

TEST(MatrixProduct, RefusesBadSpecs) {
  const ProductSpec good = SpecOf<float>({2, 3, 4});
  ProductSpec spec = good;
  spec.dtype = DType::kInt32;
  EXPECT_ERROR(MatrixProduct{spec}, "int32");
  (spec = good).k = -1;
  EXPECT_ERROR(MatrixProduct{spec}, "negative size");
  (spec = good).b = {6, 2};
  EXPECT_ERROR(MatrixProduct{spec}, "the strides of B are 6 and 2");
  (spec = good).c_row_stride = 2;
  EXPECT_ERROR(MatrixProduct{spec}, "the rows of C overlap");
}

}  // namespace
}  // namespace opgrad
