#include "opgrad/framework/core/error.h"

#include <new>

namespace opgrad {

Error::Error(const std::string& message) : std::runtime_error(message) {}
Error::~Error() = default;

void RethrowAt(const std::string& place) {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    Fail(place, ": out of memory.");
  } catch (const std::exception& error) {
    Fail(place, ": ", error.what());
  } catch (...) {
    Fail(place, ": threw something that is not a std::exception.");
  }
}

}  // namespace opgrad
