#pragma once

#include "opgrad/framework/graph/program.h"
#include "opgrad/framework/runtime/scope.h"

namespace opgrad {

// A copy of `program` for ranks that are each fed a part of the batch, and then all make the step
// that one process would make on the whole. An executor of it accepts `program`'s Vars.
//
// Gradients are weighted by each rank's share of the loss, and summed in buckets that start as soon
// as their gradients exist. Sparse ones are gathered and stay sparse. Random ops in the loss draw
// differently on each rank. Other state that follows from the batch is averaged. Fetches other than
// gradients are those of the rank's own part.
//
// A `bucket_bytes` of 0 makes about four buckets, of 1 to 32 MB.
Program DataParallel(const Program& program, int64_t bucket_bytes = 0);

// Checks that all ranks of World() have the same program, and gives them rank 0's seed, state and
// step. Every rank must call it, before it makes an executor.
void SynchronizeRanks(const Program& program, const Scope& scope);

}  // namespace opgrad
