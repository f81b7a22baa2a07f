#pragma once

#include <stdexcept>
#include <string>

#include "opgrad/framework/core/text.h"

namespace opgrad {

// The one exception that opgrad throws. Its message names the place, the values and the way out.
// The framework adds the place, so shape rules, bodies and kernels don't.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message);
  ~Error() override;
};

// Throws an Error whose message is the pieces joined, as by StrCat.
template <typename... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(const Pieces&... pieces) {
  throw Error(StrCat(pieces...));
}

// Inside a catch block: throws the exception in flight, of any type, as an Error that starts with
// `place` and a colon.
[[noreturn]] void RethrowAt(const std::string& place);

}  // namespace opgrad

// Fails unless `condition` holds. The message is only evaluated on failure.
#define OPGRAD_REQUIRE(condition, ...)             \
  do {                                             \
    if (!(condition)) ::opgrad::Fail(__VA_ARGS__); \
  } while (false)
