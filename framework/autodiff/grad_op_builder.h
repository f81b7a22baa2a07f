#pragma once

#include <set>
#include <string>
#include <vector>

#include "opgrad/framework/graph/descs.h"

namespace opgrad {

// The backward ops of one forward op. They read the forward variables and `<output>@GRAD` for each
// float output, and write `<input>@GRAD` for each input that gets a gradient: one that is a float,
// is not in a `no_gradient` slot or in `no_grad_set`, and has no `stop_gradient`. If no input gets
// one, there are no ops.
//
// The operator's gradient rule is used; else its `<type>_grad` operator, which gives exactly one
// op; else its body. `program` supplies the types of the forward op's inputs, and is not changed.
std::vector<OpDesc> BuildGradOps(const OpDesc& forward, const Program& program,
                                 const std::set<std::string>& no_grad_set = {});

}  // namespace opgrad
