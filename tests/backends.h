#pragma once

#include "opgrad/framework/testing/tensors.h"
#include "opgrad/tests/values.h"

namespace opgrad {

// Expects the cpu back end, on one thread and on three, to give the reference's values, and the
// same bits when it runs again.
inline void ExpectCpuMatchesReference(const std::vector<Feed>& feeds, const Vars& fetches) {
  const Program program = fetches[0].program();
  const auto expected = Executor(program, {}, {.backend = Backend::kReference}).Run(feeds, fetches);
  for (int threads : {1, 3}) {
    Executor executor(program, {}, {.threads = threads});
    const auto first = executor.Run(feeds, fetches), second = executor.Run(feeds, fetches);
    for (size_t i = 0; i < fetches.size(); ++i) {
      EXPECT_EQ(testing::Mismatch(first[i], expected[i]), "") << "fetch " << i << ", " << threads;
      EXPECT_TRUE(Identical(first[i], second[i])) << "fetch " << i << ", " << threads;
    }
  }
}

// A new input of `program`, whose seeded random values are added to `feeds`.
inline Var RandomInput(const Program& program, std::vector<Feed>& feeds, const TensorType& type,
                       const std::optional<Interval>& range = {}) {
  const std::string name = program.FreshName("input");
  feeds.push_back({name, testing::RandomTensor(type, testing::KeyOf(0).Fold(name), range)});
  return program.Input(name, type.shape, type.dtype);
}

}  // namespace opgrad
