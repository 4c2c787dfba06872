#pragma once

#include <cstddef>

namespace ranvier {

// Every size, stride and position. Signed, since strides and window starts can be negative.
using Index = std::ptrdiff_t;

// Floats in a cache line, and in the widest vector of any build.
inline constexpr Index kLine = 16;

constexpr Index divide_up(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return divide_up(count, unit) * unit; }

// Room for a row of floats. Rows that lie an odd number of lines apart do not crowd into the same cache sets.
constexpr Index odd_lines(Index floats) { return round_up(floats, kLine) | kLine; }

}  // namespace ranvier
