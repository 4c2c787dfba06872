#include "kernels/product.hpp"

#include <array>

#include "kernels/arrays.hpp"
#include "kernels/tile.hpp"

namespace ranvier {
namespace {

using simd::kLanes;
using Tiles = void (*)(PanelJob&, Index, Index);

// A block of an unpacked right operand fits the first-level cache; a block of a packed panel, a quarter of the second.
constexpr Index kNearFloats = 8192, kFarFloats = 65536;
// A block of the left operand stays in the second-level cache while the panels go by.
constexpr Index kLeftFloats = 131072;
// With this many rows, copying a block of a wide right operand costs less than the cache conflicts of its stride.
constexpr Index kRowsWorthStaging = 96;
// A packed result is a gradient, which has left the near caches since it was last added to; it is fetched this far
// ahead.
constexpr Index kRowsAhead = 12;

// By rows. Entry 0 is the single row that is summed in parts.
template <Index Vectors>
constexpr std::array<Tiles, 9> tiles_of_width() {
  return []<Index... R>(std::integer_sequence<Index, R...>) {
    return std::array<Tiles, 9>{multiply_tiles<1, Vectors, 8 / Vectors>, multiply_tiles<R + 1, Vectors>...};
  }(std::make_integer_sequence<Index, tile_rows(Vectors)>{});
}

struct Width {
  std::array<Tiles, 9> tiles;
  unsigned most_rows;
};

constexpr auto kWidths = []<Index... V>(std::integer_sequence<Index, V...>) {
  return std::array{Width{tiles_of_width<V + 1>(), tile_rows(V + 1)}...};
}(std::make_integer_sequence<Index, kPanelVectors>{});

// One or two rows of a single panel have too few sums to keep the multipliers busy, so they take a strip of several.
constexpr Index kStripSums = 8;
constexpr std::array<Tiles, 2> kStripTiles{multiply_tiles<1, kStripSums>, multiply_tiles<2, kStripSums / 2>};

// The columns in a strip. Shares of the work are cut at whole strips, so a column's tile does not depend on them.
RANVIER_INLINE Index strip_width(const Product& product) {
  if (product.rows > 2 || product.out.packed_rows > 0) return kPanel;
  return std::max(kPanel, kStripSums * kLanes >> (product.rows - 1));
}

// Covers the rows with tiles whose heights differ by at most one, so that none is left short and slow.
RANVIER_INLINE void cover_rows(PanelJob& job, Index vectors, Range rows, bool in_parts) {
  const Width& width = kWidths[vectors - 1];
  const auto size = static_cast<unsigned>(rows.size());
  if (size <= width.most_rows) {
    width.tiles[in_parts ? 0 : size](job, rows.begin, 1);
    return;
  }
  const unsigned count = (size + width.most_rows - 1) / width.most_rows;
  const Index height = size / count, taller = size % count;
  if (taller > 0) width.tiles[height + 1](job, rows.begin, taller);
  width.tiles[height](job, rows.begin + taller * (height + 1), count - taller);
}

RANVIER_INLINE PanelJob::Operands operands_of(const Term& term, Index column, Range depth) {
  const ConstMatrix right = term.right.from_row(depth.begin).panel(column);
  return {term.left + depth.begin * term.left_depth,
          term.left_row,
          term.left_depth,
          term.left_tap,
          right.data,
          right.stride,
          term.right_tap * right.stride,
          std::max<Index>(1, term.right.packed_rows) * kPanel,
          depth.size(),
          term.taps};
}

// Spreads the fetching of some memory over the steps that a job's tiles take along the depth.
void fetch_during(PanelJob& job, const float* memory, Index floats, Index rows, Index depth) {
  const auto steps = static_cast<float>(rows * depth) / static_cast<float>(tile_rows(kPanelVectors));
  job.upcoming = reinterpret_cast<std::uintptr_t>(memory);
  job.upcoming_step =
      std::min<std::uintptr_t>(64, 1 + static_cast<std::uintptr_t>(static_cast<float>(floats * 4) / steps));
}

// `staging` is null, or room for a copy of each panel of the right operand.
void multiply_block(const Product& product, Range rows, Range columns, Range depth, float* staging) {
  const Index panels = divide_up(columns.size(), kPanel);
  PanelJob job;  // clearing it would show in one-row calls
  job.term_count = product.second.depth > 0 ? 2 : 1;
  job.relu = product.relu && depth.end == product.first.depth;
  job.upcoming = reinterpret_cast<std::uintptr_t>(&job);
  job.upcoming_step = 0;
  const Index all_depth = depth.size() * product.first.taps;
  const bool streams_panels = product.first.right.packed_rows * product.columns > kLeftFloats && rows.size() > 6;
  const bool adds_to_gradient = product.out.packed_rows > 0 && !streams_panels;
  if (!product.upcoming.empty() && !streams_panels) {
    fetch_during(job, product.upcoming.data(), std::ssize(product.upcoming), rows.size(),
                 panels * (all_depth + product.second.depth));
  }
  // Whole strips come first, then single panels.
  const Index strip = strip_width(product);
  const Index in_strips = strip > kPanel ? round_up(columns.size(), kLanes) & -strip : 0;
  for (Index done = 0, span = 0; done < panels * kPanel; done += span) {
    const Index place = product.mirrored ? panels * kPanel - 1 - done : done;
    span = place < in_strips ? strip : kPanel;
    const Index column = columns.begin + (place & -span);
    const Index width = std::min(span, columns.end - column), vectors = divide_up(width, kLanes);
    const Matrix out = product.out.panel(column);
    job.terms[0] = operands_of(product.first, column, depth);
    if (job.term_count == 2) job.terms[1] = operands_of(product.second, column, {0, product.second.depth});
    if (staging != nullptr) {
      PanelJob::Operands& term = job.terms[0];
      copy_rows(staging, vectors * kLanes, term.right, term.right_depth, term.depth, vectors * kLanes);
      term.right = staging;
      term.right_depth = vectors * kLanes;
    }
    if (streams_panels && done + span < panels * kPanel) {
      const float* next = operands_of(product.first, column + (product.mirrored ? -kPanel : kPanel), depth).right;
      fetch_during(job, next, all_depth * kPanel, rows.size(), all_depth);
    }
    if (adds_to_gradient) {
      fetch_during(job, out.data + (rows.begin + kRowsAhead) * out.stride, rows.size() * out.stride, rows.size(),
                   all_depth);
    }
    job.out = out.data;
    job.out_row = out.stride;
    job.last_lanes = width - (vectors - 1) * kLanes;
    const bool resumes = product.accumulate || depth.begin > 0;
    job.start = resumes ? out.data : product.bias != nullptr ? product.bias + column : nullptr;
    job.start_row = resumes ? out.stride : 0;
    if (span > kPanel) {
      kStripTiles[product.rows - 1](job, 0, 1);
    } else {
      cover_rows(job, vectors, rows, product.alone && product.rows == 1);
    }
  }
}

// Cuts a large product into blocks that fit the caches.
void multiply_blocks(const Product& product, Range rows, Range columns) {
  const Term& term = product.first;
  const bool packed = term.right.packed_rows > 0, single = term.taps == 1 && product.second.depth == 0;
  const Index near_depth =
      kNearFloats / std::clamp<Index>(round_up(product.columns, kLanes), 32, std::max<Index>(32, kPanel));
  const Index depth_blocks = single ? divide_up(term.depth, packed ? kFarFloats / kPanel : near_depth) : 1;
  const bool stages = single && !packed && term.right.stride % 128 == 0 && rows.size() >= kRowsWorthStaging;
  alignas(64) float staging[kNearFloats];
  for (Index depth_block = 0; depth_block < depth_blocks; ++depth_block) {
    const Range depth = share(term.depth, depth_block, depth_blocks);
    const Index row_floats = term.left_depth == 1 ? std::min(term.left_row, depth.size()) : depth.size();
    const Index row_blocks = divide_up(rows.size(), std::max<Index>(48, kLeftFloats / std::max<Index>(1, row_floats)));
    for (Index row_block = 0; row_block < row_blocks; ++row_block) {
      const Range block = share(rows.size(), row_block, row_blocks, 6);
      if (block.size() == 0) continue;
      multiply_block(product, {rows.begin + block.begin, rows.begin + block.end}, columns, depth,
                     stages ? staging : nullptr);
    }
  }
}

RANVIER_INLINE void multiply_part(const Product& product, Range rows, Range columns) {
  if (rows.size() <= 0 || columns.size() <= 0) return;
  if (rows.size() < kRowsWorthStaging && product.first.depth <= kNearFloats / kPanel) {
    multiply_block(product, rows, columns, {0, product.first.depth}, nullptr);
  } else {
    multiply_blocks(product, rows, columns);
  }
}

}  // namespace

void multiply(const Product& product, Workers* workers) {
  const Range all_rows{0, product.rows}, all_columns{0, product.columns};
  if (workers != nullptr) {
    const Index weights = (product.first.depth * product.first.taps + product.second.depth) * product.columns;
    const Index work = weights * std::max(product.rows, kWeightReadCost);
    const Index parts = parts_for(workers, work);
    if (parts > 1) {
      // A thread that always gets the same columns keeps their weights in its own cache.
      const Index panels = divide_up(product.columns, kPanel);
      const bool by_columns = product.rows < 6 * parts || (product.rows < product.columns * 2 && panels % parts == 0);
      workers->run(parts, [&](Index part) {
        multiply_part(product, by_columns ? all_rows : share(product.rows, part, parts),
                      by_columns ? share(product.columns, part, parts, strip_width(product)) : all_columns);
      });
      return;
    }
  }
  multiply_part(product, all_rows, all_columns);
}

}  // namespace ranvier
