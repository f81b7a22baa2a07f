#include "opgrad/framework/graph/op.h"

namespace opgrad {

OPGRAD_REGISTER_KERNEL(matmul).Sample({{"x", Draw({2})}});

}  // namespace opgrad
