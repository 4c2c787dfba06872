// Losses with their gradients.
#pragma once

#include <cstdint>

#include "ops/settings.hpp"

namespace ranvier {

// A loss on one value of the graph. The name "gradient" stands for a gradient that the user supplies as the target.
struct Objective {
  std::string name;
  std::vector<double> parameters;
  Index value;
};

class Loss {
 public:
  // `shape` is that of one row of the value, and `target_size` the floats in one row of y.
  Loss(const Objective& objective, const Shape& shape, Index target_size);

  // Returns Σ weight · loss over the rows, and writes `scale` times its gradient. Null weights are all 1.
  double evaluate(const float* values, const float* targets, const float* weights, Index rows, float scale,
                  float* gradient) const;

  // What one row adds to the divisor of the mean, given the sum of its weights and how many targets it has.
  double mass(double weight_sum, Index targets) const;

  // The first of these targets that the loss cannot take, or null; and in words, which it can.
  const float* find_invalid(const float* targets, Index count) const;
  std::string valid_targets() const;

  Index target_size() const { return target_size_; }
  bool is_given_gradient() const { return kind_ == kGiven; }

 private:
  enum Kind : std::uint8_t {
    kSquared,
    kHalfSquared,
    kAbsolute,
    kHuber,
    kBinary,
    kLabels,
    kProbabilities,
    kQuantile,
    kGiven
  };

  double by_element(const float* values, const float* targets, const float* weights, Index count, float scale,
                    float* gradient) const;
  double by_group(const float* values, const float* targets, const float* weights, Index groups, float scale,
                  float* gradient) const;

  Kind kind_ = kSquared;
  std::vector<float> parameters_;
  Index size_, width_, target_size_;
};

}  // namespace ranvier
