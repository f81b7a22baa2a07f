#include "opgrad/framework/core/threads.h"

#include <omp.h>

#include <algorithm>
#include <exception>

namespace opgrad {
namespace {

// How many of `wanted` threads a team that starts here is sure to get.
int Granted(int wanted) {
  if (omp_in_parallel() != 0 || omp_get_max_active_levels() == 0) return 1;
  return std::min(wanted, omp_get_thread_limit());
}

}  // namespace

int ThreadCount() { return Granted(omp_get_max_threads()); }

// oneDNN plans for omp_get_max_threads(), and waits for ever for a thread that its team lacks. So
// that is never more than is granted, and teams may not shrink.
ThreadLimit::ThreadLimit(int count) {
  if (count <= 0) return;
  previous_count_ = omp_get_max_threads();
  was_dynamic_ = omp_get_dynamic() != 0;
  omp_set_num_threads(Granted(count));
  if (was_dynamic_) omp_set_dynamic(0);
}

ThreadLimit::~ThreadLimit() {
  if (previous_count_ > 0) omp_set_num_threads(previous_count_);
  if (was_dynamic_) omp_set_dynamic(1);
}

void RunParts(int parts, void (*run)(const void* work, int part), const void* work) {
  std::exception_ptr failure;
  int failed_part = parts;
  // The team is always whole, since OpenMP ends and restarts threads when its size changes.
#pragma omp parallel for schedule(static) num_threads(ThreadCount())
  for (int part = 0; part < parts; ++part) {
    try {
      run(work, part);
    } catch (...) {
#pragma omp critical(opgrad_failure)
      if (part < failed_part) {
        failed_part = part;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace opgrad
