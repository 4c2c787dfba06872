#include "kernels/arrays.hpp"

#include <limits>

#include "simd/math.hpp"

namespace ranvier {

using simd::Vec;

void copy_rows(float* to, Index to_stride, const float* from, Index from_stride, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) copy(to + row * to_stride, from + row * from_stride, columns);
}

void add_rows(float* to, Index to_stride, const float* from, Index from_stride, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) add(to + row * to_stride, from + row * from_stride, columns);
}

void add_column_sums(float* sums, const float* from, Index stride, Index rows, Index columns) {
  for (Index first = 0; first < rows; first += kNearRows) {
    const float* block = from + first * stride;
    sum_columns(
        std::min(kNearRows, rows - first), columns,
        [=](Index row, Index column, auto count) { return simd::load(block + row * stride + column, count); },
        [=](Index column, auto count, Vec total) {
          simd::store(sums + column, simd::load(sums + column, count) + total, count);
        });
  }
}

bool all_finite(const float* values, Index size) {
  simd::Bits marks{};  // x - x is +0 for a finite x and NaN for any other
  simd::each_vector(size, [&](Index i, auto count) {
    const Vec x = simd::load(values + i, count);
    marks |= std::bit_cast<simd::Bits>(x - x);  // NOLINT(misc-redundant-expression)
  });
  return simd::sum(std::bit_cast<Vec>(marks)) == 0;
}

SoftmaxScale softmax(float* to, const float* logits, Index size) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  Vec high = simd::splat(kLowest), totals{};
  simd::each_vector(size, [&](Index i, auto count) {
    high = simd::max(high, simd::keep(simd::load(logits + i, count), count, kLowest));
  });
  const float largest = simd::largest(high);
  const auto power = [&](Index i, auto count) {
    const Vec value = simd::keep(simd::exp(simd::load(logits + i, count) - largest), count);
    totals += value;
    return value;
  };
  // The last vector stays in a register: reading it back after a partial store would stall.
  const Index last = (size - 1) / simd::kLanes * simd::kLanes;
  for (Index i = 0; i < last; i += simd::kLanes) simd::store(to + i, power(i, simd::Whole{}));
  const Vec tail = power(last, size - last);
  const float total = simd::sum(totals), scale = 1 / total;
  map(to, last, [=](Vec value) { return value * scale; }, to);
  simd::store(to + last, tail * scale, size - last);
  return {largest, total};
}

}  // namespace ranvier
