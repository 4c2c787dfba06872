// Views of matrices, in rows or in the panels that the tile kernel reads.
#pragma once

#include <algorithm>

#include "kernels/workers.hpp"
#include "simd/vector.hpp"

namespace ranvier {

// A tile of 6 rows by this many vectors, one row of the right operand and a broadcast value fill the registers.
inline constexpr Index kPanelVectors = simd::kRegisters / 8;
inline constexpr Index kPanel = kPanelVectors * simd::kLanes;

// A packed matrix is a run of panels, each kPanel columns of every row; the last is only as many vectors wide as it
// needs. Weights are stored packed, so a product reads them in one stream, and nothing repacks them after an update.
template <class Float>
struct MatrixView {
  Float* data = nullptr;
  Index stride = 0;       // floats from row to row; when packed, the columns rounded up to whole vectors
  Index packed_rows = 0;  // 0 unless packed
  Index first_row = 0;

  static MatrixView packed(Float* data, Index rows, Index columns) {
    return {data, round_up(columns, simd::kLanes), rows};
  }

  MatrixView from_row(Index row) const { return {data, stride, packed_rows, first_row + row}; }

  // The columns from `column` to the end of its panel, as plain rows.
  MatrixView panel(Index column) const {
    if (packed_rows == 0) return {data + first_row * stride + column, stride};
    const Index start = column / kPanel * kPanel, width = std::min(kPanel, stride - start);
    return {data + start * packed_rows + first_row * width + (column - start), width};
  }
};

using Matrix = MatrixView<float>;
using ConstMatrix = MatrixView<const float>;

inline Index packed_size(Index rows, Index columns) { return rows * round_up(columns, simd::kLanes); }

// Copies between any two layouts.
void copy_matrix(Matrix to, ConstMatrix from, Index rows, Index columns);

// Writes the transpose of rows [rows.begin, rows.end) of `from`; rows.begin is a multiple of the vector width.
void transpose_matrix(Matrix to, ConstMatrix from, Range rows, Index columns);

}  // namespace ranvier
