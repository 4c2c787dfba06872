#include "ops/linear.hpp"

namespace ranvier {

void Linear::backward_through_bias(const Call& call, Index first, Index rows, bool accumulate) const {
  using simd::Vec;
  const Index width = width_;
  float* sums = bias_ ? call.weights[1].gradient : nullptr;
  if (sums != nullptr && !accumulate) zero(sums, width);
  float* dy = call.out[0].gradient + first * width;
  const float* y = call.out[0].value + first * width;
  split(call.workers, rows * width * kPassCost, width, kPanel, [&](Range columns) {
    if (!relu_) {
      if (sums != nullptr) add_column_sums(sums + columns.begin, dy + columns.begin, width, rows, columns.size());
      return;
    }
    for (Index row = 0; row < rows; row += kNearRows) {
      float* block = dy + row * width + columns.begin;
      const float* shown = y + row * width + columns.begin;
      sum_columns(
          std::min(kNearRows, rows - row), columns.size(),
          [=](Index r, Index column, auto count) {
            const Index at = r * width + column;
            const Vec passed = simd::load(shown + at, count) > 0 ? simd::load(block + at, count) : Vec{};
            simd::store(block + at, passed, count);
            return passed;
          },
          [=](Index column, auto count, Vec total) {
            if (sums == nullptr) return;
            float* to = sums + columns.begin + column;
            simd::store(to, simd::load(to, count) + total, count);
          });
    }
  });
}

}  // namespace ranvier
