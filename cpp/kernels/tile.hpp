// The register-tiled inner loop of the matrix product.
#pragma once

#include "kernels/matrix.hpp"

namespace ranvier {

// One panel of a product, or a few side by side, with every layout resolved to a pointer and strides in floats.
struct PanelJob {
  struct Operands {
    const float* left;
    Index left_row, left_depth, left_tap;
    const float* right;
    Index right_depth, right_tap, right_panel;
    Index depth, taps;
  };
  Operands terms[2];
  Index term_count;
  float* out;
  Index out_row;
  Index last_lanes;    // columns in the last vector
  const float* start;  // what the sums start from: `out`, a bias with start_row 0, or null for zero
  Index start_row;
  bool relu;
  // Memory that is fetched into the second-level cache on the side, a few bytes for each step along the depth.
  std::uintptr_t upcoming, upcoming_step;
};

// The most rows that a tile of this width can have. Beyond 8, the rows' addresses spill from the registers.
constexpr Index tile_rows(Index vectors) { return std::min<Index>(8, (simd::kRegisters - 1 - vectors) / vectors); }

// Computes `count` tiles of Rows x Vectors, one below the other, from `row` on. A tile of few sums would wait on the
// latency of each multiply-add, so it can keep several Parts of every sum, which take turns along the depth.
template <Index Rows, Index Vectors, Index Parts = 1>
void multiply_tiles(PanelJob& job, Index row, Index count) {
  using simd::kLanes, simd::Vec;
  for (; count > 0; --count, row += Rows) {
    Vec sums[Parts][Rows][Vectors];
    const auto each_sum = [](auto body) __attribute__((always_inline)) {
      RANVIER_UNROLL
      for (Index r = 0; r < Rows; ++r) {
        RANVIER_UNROLL
        for (Index v = 0; v < Vectors; ++v) body(r, v);
      }
    };
    // The asm keeps this a walk of one pointer; compilers would work out every address beforehand, and spill them.
    const auto each_place = [&](auto* first, Index stride, auto body) __attribute__((always_inline)) {
      each_sum([&](Index r, Index v) __attribute__((always_inline)) {
        if (v == 0) asm volatile("" : "+r"(first));
        body(first + v * kLanes, sums[0][r][v], v);
        if (v + 1 == Vectors) first += stride;
      });
    };
    RANVIER_UNROLL
    for (Index part = 0; part < Parts; ++part) each_sum([&](Index r, Index v) { sums[part][r][v] = Vec{}; });
    if (job.start != nullptr) {
      each_place(job.start + row * job.start_row, job.start_row,
                 [](const float* from, Vec& sum, Index) { sum = simd::load(from); });
    }
    std::uintptr_t upcoming = job.upcoming;
    const std::uintptr_t upcoming_step = job.upcoming_step;

    for (Index term = 0; term < job.term_count; ++term) {
      const PanelJob::Operands& operands = job.terms[term];
      const Index left_row = operands.left_row, left_depth = operands.left_depth, right_depth = operands.right_depth;
      const Index right_panel = operands.right_panel;
      for (Index tap = 0; tap < operands.taps; ++tap) {
        const float* left = operands.left + row * left_row + tap * operands.left_tap;
        const float* right = operands.right + tap * operands.right_tap;
        const auto advance = [&](Index part) __attribute__((always_inline)) {
          each_sum([&](Index r, Index v) {
            const Vec weights = simd::load(right + v / kPanelVectors * right_panel + v % kPanelVectors * kLanes);
            sums[part][r][v] = simd::fma(simd::splat(left[r * left_row]), weights, sums[part][r][v]);
          });
          if constexpr (Rows * Vectors >= 10) {                                 // smaller tiles have no load to spare
            __builtin_prefetch(reinterpret_cast<const void*>(upcoming), 0, 2);  // NOLINT(performance-no-int-to-ptr)
            upcoming += upcoming_step;
          }
          left += left_depth;
          right += right_depth;
        };
        Index remaining = operands.depth;
        if constexpr (Parts > 1) {
          for (; remaining >= Parts; remaining -= Parts) {
            RANVIER_UNROLL
            for (Index part = 0; part < Parts; ++part) advance(part);
          }
        }
        for (; remaining > 0; --remaining) advance(0);
      }
    }

    RANVIER_UNROLL
    for (Index part = Parts - 1; part > 0; --part) {
      each_sum([&](Index r, Index v) { sums[(part - 1) / 2][r][v] += sums[part][r][v]; });
    }
    job.upcoming = upcoming;
    if (job.relu) each_sum([&](Index r, Index v) { sums[0][r][v] = simd::max(Vec{}, sums[0][r][v]); });
    float* out = job.out + row * job.out_row;
    const Index out_row = job.out_row, last_lanes = job.last_lanes;
    if (last_lanes == kLanes) {
      each_place(out, out_row, [](float* to, Vec sum, Index) { simd::store(to, sum); });
    } else {
      each_place(out, out_row, [=](float* to, Vec sum, Index v) {
        v + 1 < Vectors ? simd::store(to, sum) : simd::store(to, sum, last_lanes);
      });
    }
  }
}

}  // namespace ranvier
