#include "opgrad/framework/kernel/matrix_product.h"

namespace opgrad {

class MatrixProduct::Plan {
 public:
  ProductSpec spec;
};

MatrixProduct::MatrixProduct(const ProductSpec& spec, int /*threads*/)
    : plan_(std::make_shared<Plan>(Plan{spec})) {
  if (!IsFloat(spec.dtype)) FailOnDType(spec.dtype, kFloats);
}

int MatrixProduct::parts() const { return 1; }
int64_t MatrixProduct::scratch_bytes() const { return 0; }

void MatrixProduct::operator()(const void* a, const void* b, void* c, void* /*scratch*/,
                               ProductEpilogue epilogue) const {
  const ProductSpec& s = plan_->spec;
  if (s.m == 0 || s.n == 0) return;
  VisitDType<kFloats>(s.dtype, [&]<typename T>() {
    for (int64_t i = 0; i < s.m; ++i) {
      for (int64_t j = 0; j < s.n; ++j) {
        double sum = 0;
        for (int64_t p = 0; p < s.k; ++p) {
          sum += static_cast<const T*>(a)[i * s.a.row_stride + p * s.a.column_stride] *
                 static_cast<const T*>(b)[p * s.b.row_stride + j * s.b.column_stride];
        }
        T& out = static_cast<T*>(c)[i * s.c_row_stride + j];
        out = s.alpha * sum + (s.accumulate ? out : 0);
      }
    }
  });
  epilogue({0, 0, s.m, 0, s.n});
}

}  // namespace opgrad
