// The update rules, fused with the sum of the slices' gradients.
#pragma once

#include <cstdint>

#include "kernels/workers.hpp"
#include "ops/settings.hpp"

namespace ranvier {

// Flat blocks with one layout. They are padded with zeros, so ranges are whole cache lines.
struct Blocks {
  std::span<float* const> gradients;  // to be summed, in this order
  float* weights;
  float* slots[2];
  float* average;  // or null
};

class Optimizer {
 public:
  Optimizer(const std::string& kind, const Settings& settings);

  // The numbers that one step needs.
  struct Step {
    float rate, shrink, correction;
    float gradient_scale = 1;
    float average_share = 0;
  };
  // `count` is 1 for the first step.
  Step step(double rate, Index count) const;

  // Returns false if a weight or its state would have stopped being finite; those keep their values.
  bool update(const Step& step, const Blocks& blocks, Range range, bool is_bias) const;

  Index slot_count() const { return rule_ == kSgd ? 1 : 2; }
  double clip_norm() const { return clip_norm_; }

 private:
  enum Rule : std::uint8_t { kSgd, kRmsProp, kAdam, kAdamW };
  Rule rule_ = kSgd;
  double first_decay_ = 0, second_decay_ = 0, clip_norm_;
  float epsilon_ = 0, weight_decay_;
  bool nesterov_ = false, decay_biases_;
};

// Sums the gradients into the first of them, and returns the sum of its squares.
double gather_gradients(std::span<float* const> gradients, Range range);

}  // namespace ranvier
