// How many threads a call may use.
#pragma once

#include "simd/index.hpp"

namespace ranvier {

inline constexpr Index kMaxThreads = 256;

bool has_openmp();

// The user's own count if there is one, else OpenMP's within the affinity mask and the quota; and at most the cap.
Index thread_count();

// For each of these, 0 means none.
void set_threads(Index count);
void set_cpu_quota(Index cores);
// Lowers this thread's cap and returns the one before, which `restore_thread_cap` takes.
Index lower_thread_cap(Index count);
void restore_thread_cap(Index cap);

// For tests: cuts every batch into this many slices, however little work it is.
void force_slices(Index count);
Index forced_slices();

}  // namespace ranvier
