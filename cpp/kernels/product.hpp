// The matrix product behind every dense, convolutional and recurrent layer, forward and backward.
#pragma once

#include <span>

#include "kernels/matrix.hpp"

namespace ranvier {

// The sum over taps of left (rows x depth) times right (depth x columns), with both shifted from tap to tap.
// The left operand is read a float at a time, so any strides serve: a transpose, or overlapping windows.
// The right operand is read in whole vectors, up to one vector past its last column.
struct Term {
  const float* left = nullptr;
  Index left_row = 0, left_depth = 1;  // strides, in floats
  ConstMatrix right{};
  Index depth = 0;
  Index taps = 1;
  Index left_tap = 0;   // floats
  Index right_tap = 0;  // rows
};

// out = first + second + (the old out if `accumulate`, else the bias).
// Each element is summed in one fixed order, wherever its row lies and however the work is shared out.
struct Product {
  Index rows = 0, columns = 0;
  Term first{}, second{};  // the second is absent while its depth is 0
  Matrix out{};
  const float* bias = nullptr;
  bool accumulate = false;
  bool relu = false;
  bool alone = false;     // no other row must round alike, so a single row may be summed in interleaved parts
  bool mirrored = false;  // take the panels last to first: those used last are still in cache
  std::span<const float> upcoming{};  // what the caller will touch next; it is fetched while the product runs
};

// `workers` may be null; they are used only if the product is large enough to repay them.
void multiply(const Product& product, Workers* workers);

// Reading a weight from cache takes as long as this many multiply-adds with it.
inline constexpr Index kWeightReadCost = 2;

}  // namespace ranvier
