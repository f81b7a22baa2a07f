#include "opgrad/tools/mpi/start.h"

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>

#include "opgrad/framework/core/error.h"
#include "opgrad/tools/mpi/status.h"

namespace opgrad::mpi {

double SecondsOfPatience() {
  const char* text = std::getenv("OPGRAD_RANK_TIMEOUT");
  char* end = nullptr;
  const double seconds = text == nullptr ? 1800 : std::strtod(text, &end);
  OPGRAD_REQUIRE(seconds > 0 && (end == nullptr || *end == '\0'), "OPGRAD_RANK_TIMEOUT is ",
                 Quoted(text), "; it must be a number of seconds above 0.");
  return seconds;
}

int StartMpi(double patience) {
  static constexpr double kLongestWait = 1e9;  // More would overflow the clock.
  std::promise<void> started;
  const std::jthread watchdog([patience, end = started.get_future()] {
    const std::chrono::duration<double> wait(std::min(patience, kLongestWait));
    if (end.wait_for(wait) == std::future_status::ready) return;
    std::fprintf(stderr,
                 "opgrad: not every rank has joined the job after %g seconds. OPGRAD_RANK_TIMEOUT "
                 "sets that limit.\n",
                 patience);
    std::_Exit(1);
  });
  int level = MPI_THREAD_SINGLE;
  const int status = MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
  started.set_value();
  Check(status);
  return level;
}

}  // namespace opgrad::mpi
