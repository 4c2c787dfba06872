#include "train/optimizer.hpp"

#include <cmath>

#include "simd/vector.hpp"

namespace ranvier {
namespace {

using simd::Vec;

RANVIER_INLINE Vec summed(std::span<float* const> gradients, Index at) {
  Vec total = simd::load(gradients[0] + at);
  for (std::size_t slice = 1; slice < gradients.size(); ++slice) total += simd::load(gradients[slice] + at);
  return total;
}

// rule(gradient, weight, first slot, second slot) changes the last three.
template <Index Slots, class Rule>
bool update_with(const Optimizer::Step& step, const Blocks blocks, Range range, float decay, Rule rule) {
  const Vec scale = simd::splat(step.gradient_scale), share = simd::splat(step.average_share);
  simd::Bits marks{};
  for (Index at = range.begin; at < range.end; at += simd::kLanes) {
    const Vec old = simd::load(blocks.weights + at);
    const Vec old_first = Slots > 0 ? simd::load(blocks.slots[0] + at) : Vec{};
    const Vec old_second = Slots > 1 ? simd::load(blocks.slots[1] + at) : Vec{};
    Vec weight = old, first = old_first, second = old_second;
    rule(simd::fma(summed(blocks.gradients, at), scale, decay * old), weight, first, second);
    const Vec probe = weight + second,
              mark = probe - probe;  // NOLINT(misc-redundant-expression): +0 if finite, else NaN
    marks |= std::bit_cast<simd::Bits>(mark);
    const auto finite = mark == 0;
    weight = finite ? weight : old;
    simd::store(blocks.weights + at, weight);
    if (Slots > 0) simd::store(blocks.slots[0] + at, finite ? first : old_first);
    if (Slots > 1) simd::store(blocks.slots[1] + at, finite ? second : old_second);
    if (blocks.average != nullptr) {
      const Vec average = simd::load(blocks.average + at);
      simd::store(blocks.average + at, simd::fma(weight - average, share, average));
    }
  }
  return simd::sum(std::bit_cast<Vec>(marks)) == 0;
}

}  // namespace

Optimizer::Optimizer(const std::string& kind, const Settings& settings)
    : clip_norm_(settings.get<double>("clip_norm")),
      weight_decay_(settings.number("weight_decay")),
      decay_biases_(settings.flag("decay_biases")) {
  if (kind == "SGD") {
    first_decay_ = settings.get<double>("momentum");
    nesterov_ = settings.flag("nesterov");
    return;
  }
  require(kind == "RMSprop" || kind == "Adam" || kind == "AdamW", "there is no such optimizer");
  rule_ = kind == "RMSprop" ? kRmsProp : kind == "Adam" ? kAdam : kAdamW;
  first_decay_ = settings.get<double>(rule_ == kRmsProp ? "momentum" : "beta1");
  second_decay_ = settings.get<double>(rule_ == kRmsProp ? "alpha" : "beta2");
  epsilon_ = settings.number("epsilon");
}

Optimizer::Step Optimizer::step(double rate, Index count) const {
  if (rule_ == kSgd || rule_ == kRmsProp) return {static_cast<float>(rate), 1, 1};
  const auto start_up = [=](double decay) { return 1 - std::pow(decay, static_cast<double>(count)); };
  return {static_cast<float>(rate / start_up(first_decay_)),
          static_cast<float>(rule_ == kAdamW ? 1 - rate * weight_decay_ : 1),
          static_cast<float>(1 / std::sqrt(start_up(second_decay_)))};
}

bool Optimizer::update(const Step& step, const Blocks& blocks, Range range, bool is_bias) const {
  using simd::fma, simd::splat;
  const bool decays = decay_biases_ || !is_bias;
  const float decay = decays && rule_ != kAdamW ? weight_decay_ : 0, shrink = decays ? step.shrink : 1;
  const Vec descent = splat(-step.rate), correction = splat(step.correction), epsilon = splat(epsilon_);
  const Vec keep_first = splat(static_cast<float>(first_decay_)),
            keep_second = splat(static_cast<float>(second_decay_));
  const auto take_first = static_cast<float>(1 - first_decay_), take_second = static_cast<float>(1 - second_decay_);
  if (rule_ == kSgd) {
    return update_with<1>(step, blocks, range, decay, [=, nesterov = nesterov_](Vec g, Vec& w, Vec& velocity, Vec&) {
      velocity = fma(keep_first, velocity, g);
      w = fma(descent, nesterov ? fma(keep_first, velocity, g) : velocity, w);
    });
  }
  if (rule_ == kRmsProp) {
    return update_with<2>(step, blocks, range, decay, [=](Vec g, Vec& w, Vec& velocity, Vec& square) {
      square = fma(keep_second, square, take_second * g * g);
      velocity = fma(keep_first, velocity, g / (simd::sqrt(square) + epsilon));
      w = fma(descent, velocity, w);
    });
  }
  return update_with<2>(step, blocks, range, decay, [=](Vec g, Vec& w, Vec& mean, Vec& square) {
    mean = fma(keep_first, mean, take_first * g);
    square = fma(keep_second, square, take_second * g * g);
    w = fma(descent, mean / fma(simd::sqrt(square), correction, epsilon), shrink * w);
  });
}

double gather_gradients(std::span<float* const> gradients, Range range) {
  // Squares of gradients up to 1e19 fit float32; the sum goes on in float64 before it loses digits.
  constexpr Index kBlock = 1024;
  double total = 0;
  for (Index first = range.begin; first < range.end; first += kBlock) {
    Vec squares{};
    for (Index at = first; at < std::min(range.end, first + kBlock); at += simd::kLanes) {
      const Vec gradient = summed(gradients, at);
      if (gradients.size() > 1) simd::store(gradients[0] + at, gradient);
      squares = simd::fma(gradient, gradient, squares);
    }
    total += simd::sum(squares);
  }
  return total;
}

}  // namespace ranvier
