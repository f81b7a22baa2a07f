#include "opgrad/framework/core/row_copy.h"

namespace opgrad {

void CopyRows(const void* from, int64_t from_step, void* to, int64_t to_step, int64_t rows,
              int64_t bytes) {
  VisitRowCopy(bytes, [=](auto copy) {
    for (int64_t row = 0; row < rows; ++row) {
      copy(static_cast<const char*>(from) + row * from_step,
           static_cast<char*>(to) + row * to_step);
    }
  });
}

}  // namespace opgrad
