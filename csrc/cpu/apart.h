// Tasks that fill a fresh array in order.
#pragma once

#include "core/threads.h"

namespace fastrel {

// As `parallel_for`, but tasks that run together lie far apart. Neighbours would fault in the same huge page
// at once, and the system would clear one for each.
template <class Task>
void parallel_for_apart(const Launch& launch, int64_t count, const Task& task) {
  const int64_t n_runs = greater(launch.n_threads, 1), run_length = divide_up(count, n_runs);
  parallel_for(launch, n_runs * run_length, [&](int64_t turn) {
    const int64_t index = turn % n_runs * run_length + turn / n_runs;
    if (index < count) task(index);
  });
}

}  // namespace fastrel
