#include "kernels/matrix.hpp"

#include "kernels/arrays.hpp"

namespace ranvier {

void copy_matrix(Matrix to, ConstMatrix from, Index rows, Index columns) {
  for (Index column = 0; column < columns; column += kPanel) {
    const Matrix target = to.panel(column);
    const ConstMatrix source = from.panel(column);
    copy_rows(target.data, target.stride, source.data, source.stride, rows, std::min(kPanel, columns - column));
  }
}

void transpose_matrix(Matrix to, ConstMatrix from, Range rows, Index columns) {
  using simd::kLanes;
  for (Index row = rows.begin; row < rows.end; row += kLanes) {
    const Index height = std::min(kLanes, rows.end - row);
    const Matrix target = to.panel(row);
    for (Index column = 0; column < columns; column += kLanes) {
      const Index width = std::min(kLanes, columns - column);
      const ConstMatrix source = from.from_row(row).panel(column);
      const auto move = [&](auto block_rows, auto block_columns) {
        simd::Vec block[kLanes];
        RANVIER_UNROLL
        for (Index i = 0; i < kLanes; ++i) {
          block[i] = i < block_rows ? simd::load(source.data + i * source.stride, block_columns) : simd::Vec{};
        }
        simd::transpose(block);
        RANVIER_UNROLL
        for (Index i = 0; i < kLanes; ++i) {
          if (i < block_columns) simd::store(target.data + (column + i) * target.stride, block[i], block_rows);
        }
      };
      if (height == kLanes && width == kLanes) {
        move(simd::Whole{}, simd::Whole{});
      } else {
        move(height, width);
      }
    }
  }
}

}  // namespace ranvier
