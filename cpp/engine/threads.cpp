#include "engine/threads.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace ranvier {
namespace {

std::atomic<Index> chosen_threads{0}, cpu_quota{0}, slices_forced{0};
thread_local Index thread_cap = kMaxThreads;

#ifdef _OPENMP
Index default_threads() {
  static const bool user_chose = std::getenv("OMP_NUM_THREADS") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  Index count = omp_get_max_threads();                                       // threadpoolctl sets this
  if (user_chose || count == 1) return count;
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = std::min<Index>(count, CPU_COUNT(&allowed));
#endif
  return cpu_quota > 0 ? std::min<Index>(count, cpu_quota) : count;
}
#endif

}  // namespace

#ifdef _OPENMP
bool has_openmp() { return true; }
Index thread_count() { return std::min(thread_cap, chosen_threads > 0 ? chosen_threads.load() : default_threads()); }
#else
bool has_openmp() { return false; }
Index thread_count() { return 1; }
#endif

void set_threads(Index count) { chosen_threads = count; }
void set_cpu_quota(Index cores) { cpu_quota = cores; }

Index lower_thread_cap(Index count) {
  const Index before = thread_cap;
  restore_thread_cap(std::min(count, before));
  return before;
}

void restore_thread_cap(Index cap) { thread_cap = std::clamp<Index>(cap, 1, kMaxThreads); }

void force_slices(Index count) { slices_forced = std::clamp<Index>(count, 0, kMaxThreads); }
Index forced_slices() { return slices_forced.load(std::memory_order_relaxed); }

}  // namespace ranvier
