// Copies, sums and other passes over plain arrays.
#pragma once

#include <algorithm>

#include "simd/vector.hpp"

namespace ranvier {

inline void zero(float* to, Index size) { std::fill_n(to, size, 0.0F); }

// to[i] = function(from[i]...), a vector at a time.
template <class Function, class... Floats>
RANVIER_INLINE void map(float* to, Index size, Function function, const Floats*... from) {
  simd::each_vector(size, [=](Index i, auto count) __attribute__((always_inline)) {
    simd::store(to + i, function(simd::load(from + i, count)...), count);
  });
}

// The sum over i of function(from[i]...).
template <class Function, class... Floats>
RANVIER_INLINE float sum_of(Index size, Function function, const Floats*... from) {
  simd::Vec total{};
  simd::each_vector(size,
                    [&](Index i, auto count) { total += simd::keep(function(simd::load(from + i, count)...), count); });
  return simd::sum(total);
}

// The asm hides the loop's purpose: GCC would call memcpy, which costs more than these short copies.
RANVIER_INLINE void copy(float* to, const float* from, Index size) {
  simd::each_vector(size, [=](Index i, auto count) {
    asm("" : "+r"(i));
    simd::store(to + i, simd::load(from + i, count), count);
  });
}

RANVIER_INLINE void add(float* to, const float* from, Index size) {
  map(to, size, [](simd::Vec a, simd::Vec b) { return a + b; }, to, from);
}

// Rows whose cache lines stay near while the columns go by.
inline constexpr Index kNearRows = 32;

// Calls visit(column, count, total) for each vector of columns, where total is the sum over the rows of
// term(row, column, count). Four partial sums keep the adders busy and the rounding error down.
template <class Term, class Visit>
RANVIER_INLINE void sum_columns(Index rows, Index columns, Term term, Visit visit) {
  simd::each_vector(columns, [&](Index column, auto count) {
    simd::Vec totals[4] = {};
    Index row = 0;
    for (; row + 4 <= rows; row += 4) {
      RANVIER_UNROLL
      for (Index i = 0; i < 4; ++i) totals[i] += term(row + i, column, count);
    }
    for (; row < rows; ++row) totals[0] += term(row, column, count);
    visit(column, count, (totals[0] + totals[1]) + (totals[2] + totals[3]));
  });
}

void copy_rows(float* to, Index to_stride, const float* from, Index from_stride, Index rows, Index columns);
void add_rows(float* to, Index to_stride, const float* from, Index from_stride, Index rows, Index columns);

// sums[column] += the sum of that column.
void add_column_sums(float* sums, const float* from, Index stride, Index rows, Index columns);

bool all_finite(const float* values, Index size);

// Writes the softmax of one row: exp(logits - largest) / total.
struct SoftmaxScale {
  float largest, total;
};
SoftmaxScale softmax(float* to, const float* logits, Index size);

}  // namespace ranvier
