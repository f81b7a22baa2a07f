#include "opgrad/framework/core/threads.h"

#include <omp.h>

#include <exception>

namespace opgrad {

int ThreadCount() { return omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

ThreadLimit::ThreadLimit(int count) : previous_(count > 0 ? omp_get_max_threads() : 0) {
  if (count > 0) omp_set_num_threads(count);
}

ThreadLimit::~ThreadLimit() {
  if (previous_ > 0) omp_set_num_threads(previous_);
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
