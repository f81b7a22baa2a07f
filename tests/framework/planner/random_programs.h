#pragma once

#include <cstdlib>

#include "opgrad/tests/values.h"

namespace opgrad {

// Holds two runs of each Random(seed), which has a `program`, `feeds` and `fetches`, to the
// reference back end. OPGRAD_RANDOM_PROGRAMS replaces `count`, for a long run.
template <typename Random>
void ExpectPlansMatchTheReference(int count) {
  if (const char* wanted = std::getenv("OPGRAD_RANDOM_PROGRAMS")) count = std::stoi(wanted);
  for (int seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(StrCat("seed ", seed));
    const Random random(seed);
    Executor reference(random.program, {}, {.backend = Backend::kReference});
    Executor tuned(random.program, {}, {.threads = 1 + seed % 3});
    for (int run = 0; run < 2; ++run) {
      const std::vector<Tensor> expected = reference.Run(random.feeds, random.fetches);
      const std::vector<Tensor> actual = tuned.Run(random.feeds, random.fetches);
      for (size_t i = 0; i < actual.size(); ++i) ASSERT_THAT(actual[i], Holds(expected[i], 1e-9));
    }
    for (const auto& [name, value] : reference.scope().GetAll()) {
      ASSERT_THAT(tuned.scope().Get(name), Holds(value, 1e-9)) << name;
    }
  }
}

}  // namespace opgrad
