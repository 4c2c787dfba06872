// The register-tiled inner loop of the matrix product.
#pragma once

#include "kernels/matrix.hpp"

namespace ranvier {

// One panel of a product, with every layout resolved to a pointer and strides in floats.
struct PanelJob {
  struct Operands {
    const float* left;
    Index left_row, left_depth, left_tap;
    const float* right;
    Index right_depth, right_tap;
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
};

// The most rows that a tile of this width can have. Beyond 8, the rows' addresses spill from the registers.
constexpr Index tile_rows(Index vectors) { return std::min<Index>(8, (simd::kRegisters - 1 - vectors) / vectors); }

// Computes `count` tiles of Rows x Vectors, one below the other, from `row` on. A tile of few sums would wait on the
// latency of each multiply-add, so it can keep several Parts of every sum, which take turns along the depth.
template <Index Rows, Index Vectors, Index Parts = 1>
void multiply_tiles(const PanelJob& job, Index row, Index count) {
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
    RANVIER_UNROLL
    for (Index part = 0; part < Parts; ++part) each_sum([&](Index r, Index v) { sums[part][r][v] = Vec{}; });
    if (job.start != nullptr) {
      const float* start = job.start + row * job.start_row;
      each_sum([&](Index r, Index v) { sums[0][r][v] = simd::load(start + r * job.start_row + v * kLanes); });
    }

    for (Index term = 0; term < job.term_count; ++term) {
      const PanelJob::Operands& operands = job.terms[term];
      const Index left_row = operands.left_row, left_depth = operands.left_depth, right_depth = operands.right_depth;
      for (Index tap = 0; tap < operands.taps; ++tap) {
        const float* left = operands.left + row * left_row + tap * operands.left_tap;
        const float* right = operands.right + tap * operands.right_tap;
        const auto advance = [&](Index part) __attribute__((always_inline)) {
          each_sum([&](Index r, Index v) {
            sums[part][r][v] = simd::fma(simd::splat(left[r * left_row]), simd::load(right + v * kLanes), sums[part][r][v]);
          });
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
    if (job.relu) each_sum([&](Index r, Index v) { sums[0][r][v] = simd::max(Vec{}, sums[0][r][v]); });
    float* out = job.out + row * job.out_row;
    const Index out_row = job.out_row, last_lanes = job.last_lanes;
    if (last_lanes == kLanes) {
      each_sum([&](Index r, Index v) { simd::store(out + r * out_row + v * kLanes, sums[0][r][v]); });
    } else {
      each_sum([&](Index r, Index v) {
        simd::store(out + r * out_row + v * kLanes, sums[0][r][v], v + 1 < Vectors ? kLanes : last_lanes);
      });
    }
  }
}

}  // namespace ranvier
