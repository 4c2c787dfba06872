#include "train/loss.hpp"

#include <cmath>

#include "kernels/arrays.hpp"
#include "simd/math.hpp"

namespace ranvier {
namespace {

using simd::Vec;

struct Sloped {
  Vec loss, slope;
};

template <class Function>
double sum_losses(const float* values, const float* targets, const float* weights, Index size, float scale,
                  float* gradient, Function function) {
  constexpr Index kBlock = 4096;  // summed in float32
  double total = 0;
  for (Index first = 0; first < size; first += kBlock) {
    Vec sums{};
    simd::each_vector(std::min(kBlock, size - first), [&](Index i, auto count) {
      const Index at = first + i;
      const Vec weight = weights == nullptr ? simd::keep(simd::splat(1), count) : simd::load(weights + at, count);
      const auto [loss, slope] = function(simd::load(values + at, count), simd::load(targets + at, count));
      sums = simd::fma(weight, loss, sums);
      simd::store(gradient + at, slope * (weight * scale), count);
    });
    total += simd::sum(sums);
  }
  return total;
}

RANVIER_INLINE Sloped pinball(Vec output, Vec target, Vec level) {
  const Vec error = output - target, slope = (error > 0 ? simd::splat(1) : Vec{}) - level;
  return {slope * error, slope};
}

}  // namespace

Loss::Loss(const Objective& objective, const Shape& shape, Index target_size)
    : parameters_(objective.parameters.begin(), objective.parameters.end()),
      size_(count_of(shape)),
      width_(shape.back()),
      target_size_(target_size) {
  static constexpr std::pair<std::string_view, Kind> kKinds[] = {{"mse", kSquared},
                                                                 {"half_squared_error", kHalfSquared},
                                                                 {"mae", kAbsolute},
                                                                 {"huber", kHuber},
                                                                 {"binary_cross_entropy", kBinary},
                                                                 {"cross_entropy", kProbabilities},
                                                                 {"quantile", kQuantile},
                                                                 {"gradient", kGiven}};
  const auto* found = std::find_if(std::begin(kKinds), std::end(kKinds),
                                   [&](const auto& entry) { return entry.first == objective.name; });
  if (found == std::end(kKinds)) refuse("there is no loss " + objective.name);
  kind_ = found->second == kProbabilities && target_size != size_ ? kLabels : found->second;
  if (parameters_.empty()) parameters_ = {0};
  if (kind_ == kQuantile) width_ = std::ssize(parameters_);
  require(target_size * (kind_ == kLabels || kind_ == kQuantile ? width_ : 1) == size_,
          "y does not fit the model's output");
}

double Loss::evaluate(const float* values, const float* targets, const float* weights, Index rows, float scale,
                      float* gradient) const {
  if (kind_ == kLabels || kind_ == kProbabilities || (kind_ == kQuantile && width_ > 1)) {
    return by_group(values, targets, weights, rows * size_ / width_, scale, gradient);
  }
  return by_element(values, targets, weights, rows * size_, scale, gradient);
}

double Loss::by_element(const float* values, const float* targets, const float* weights, Index count, float scale,
                        float* gradient) const {
  const auto with = [&](auto function) {
    return sum_losses(values, targets, weights, count, scale, gradient, function);
  };
  const float k = parameters_[0];
  switch (kind_) {
    case kSquared:
      return with([](Vec y, Vec t) { return Sloped{(y - t) * (y - t), 2.0F * (y - t)}; });
    case kHalfSquared:
      return with([](Vec y, Vec t) { return Sloped{0.5F * (y - t) * (y - t), y - t}; });
    case kAbsolute:
      return with([](Vec y, Vec t) { return Sloped{simd::abs(y - t), simd::sign(y - t)}; });
    case kHuber:
      return with([k](Vec y, Vec t) {
        const Vec slope = simd::clamp(y - t, k);
        return Sloped{slope * (y - t - 0.5F * slope), slope};
      });
    case kBinary:
      return with([k](Vec y, Vec t) {
        const Vec logit = k * y;
        const Vec loss = simd::softplus(-simd::abs(logit)) + (simd::max(Vec{}, logit) - t * logit);
        return Sloped{loss, k * (simd::sigmoid(logit) - t)};
      });
    case kQuantile:
      return with([k](Vec y, Vec t) { return pinball(y, t, simd::splat(k)); });
    default:
      copy(gradient, targets, count);
      return 0;
  }
}

double Loss::by_group(const float* values, const float* targets, const float* weights, Index groups, float scale,
                      float* gradient) const {
  const Index width = width_;
  const float share = 1 / static_cast<float>(width), spread = parameters_[0] * share, kept = 1 - parameters_[0];
  double total = 0;
  for (Index group = 0; group < groups; ++group, values += width, gradient += width) {
    Vec sums{};
    if (kind_ == kQuantile) {
      const float weight = (weights == nullptr ? 1 : weights[group]) * share;
      simd::each_vector(width, [&](Index i, auto count) {
        const auto [loss, slope] = pinball(simd::load(values + i, count), simd::splat(targets[group]),
                                           simd::load(parameters_.data() + i, count));
        sums += simd::keep(loss, count) * weight;
        simd::store(gradient + i, slope * (weight * scale), count);
      });
      total += simd::sum(sums);
      continue;
    }
    // Each class's weight times its smoothed probability.
    const auto credit = [&](Index i, auto count) {
      if (kind_ == kProbabilities) {
        const Vec weight = weights == nullptr ? simd::splat(1) : simd::load(weights + group * width + i, count);
        return simd::keep(weight * (kept * simd::load(targets + group * width + i, count) + spread), count);
      }
      const Vec classes = __builtin_convertvector(simd::lane_numbers() + static_cast<std::int32_t>(i), Vec);
      const Vec probability = classes == targets[group] ? simd::splat(kept + spread) : simd::splat(spread);
      return simd::keep((weights == nullptr ? 1 : weights[group]) * probability, count);
    };
    const SoftmaxScale softened = softmax(gradient, values, width);
    const float log_total = std::log(softened.total);
    Vec credits{};
    simd::each_vector(width, [&](Index i, auto count) {
      credits += credit(i, count);
      sums += credit(i, count) * (softened.largest - simd::load(values + i, count) + log_total);
    });
    const float all = simd::sum(credits);
    simd::each_vector(width, [&](Index i, auto count) {
      simd::store(gradient + i, (all * simd::load(gradient + i, count) - credit(i, count)) * scale, count);
    });
    total += simd::sum(sums);
  }
  return total;
}

double Loss::mass(double weight_sum, Index targets) const {
  return weight_sum / static_cast<double>(kind_ == kHalfSquared ? targets : kind_ == kProbabilities ? width_ : 1);
}

const float* Loss::find_invalid(const float* targets, Index count) const {
  if (kind_ != kLabels && kind_ != kBinary && kind_ != kProbabilities) return nullptr;
  const auto highest = static_cast<float>(kind_ == kLabels ? width_ - 1 : 1);
  const float* found = std::find_if(targets, targets + count, [&](float target) {
    return target < 0 || target > highest || (kind_ == kLabels && target != std::floor(target));
  });
  return found == targets + count ? nullptr : found;
}

std::string Loss::valid_targets() const {
  return kind_ == kLabels ? "class numbers from 0 to " + std::to_string(width_ - 1) : "probabilities from 0 to 1";
}

}  // namespace ranvier
