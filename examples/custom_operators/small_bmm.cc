#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"

namespace opgrad {

// With sizes that the compiler knows, a product of 2x2 matrices is eight multiplications.
OPGRAD_REGISTER_KERNEL(bmm)
    .FastKernel([]<typename T>(const KernelContext& k) -> Call {
      const int64_t batch = k.shape("X")[0];
      if (k.shape("X") != Shape{batch, 2, 2} || k.shape("Y") != k.shape("X")) return {};
      return [batch, xs = k.Input<T>("X"), ys = k.Input<T>("Y"), outs = k.Output<T>("Out")] {
        ParallelFor(batch, kCheapGrain / 4, [&](int64_t begin, int64_t end) {
          const T *x = &xs[4 * begin], *y = &ys[4 * begin];
          for (T* out = &outs[4 * begin]; begin < end; ++begin, x += 4, y += 4, out += 4) {
            for (int i = 0; i < 4; ++i) out[i] = x[i & 2] * y[i & 1] + x[i | 1] * y[i | 2];
          }
        });
      };
    })
    .Sample({{"X", Draw({5, 2, 2})}, {"Y", Draw({5, 2, 2})}})
    .Sample({{"X", Draw({12345, 2, 2})}, {"Y", Draw({12345, 2, 2})}});

}  // namespace opgrad
