#include <cmath>

#include "kernels/arrays.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

using simd::Vec;

// A meeting's sums are the number of positions, then per channel Σx and Σx² going forward, Σdy and Σdy·(x - mean) back.
class BatchNorm final : public Op {
 public:
  BatchNorm(const Settings& settings, const Shape& input)
      : epsilon_(settings.get<double>("epsilon")),
        momentum_(settings.get<double>("momentum")),
        channels_(input.back()),
        positions_(count_of(input) / channels_),
        steps_(input.size() > 1 ? input[0] : 0) {
    outputs = {input};
    const Shape shape{channels_};
    weights = {{"scale", shape, Role::kVector},
               {"bias", shape, Role::kVector},
               {"mean", shape, Role::kStatistic},
               {"variance", shape, Role::kStatistic}};
    if (steps_ > 0) timed_inputs = {0};
    streams = steps_ > 0;
    meeting_size = settings.flag("trainable") ? 1 + 2 * channels_ : 0;
    fixed_scratch_size = times(7, channels_);
  }

  void survey_forward(const Call& call) const override {
    std::fill_n(call.sums, meeting_size, 0.0);
    each_block(call, [&](Index at, Index count) {
      // Sums of differences from the block's first position lose no digits to a large offset.
      const float *x = call.in[0].value + at, *partial = call.scratch;
      sum_pairs(call.scratch, count, [=, width = channels_](Index r, Index c, auto lanes) {
        const Vec difference = simd::load(x + r * width + c, lanes) - simd::load(x + c, lanes);
        return std::pair{difference, difference};
      });
      const auto n = static_cast<double>(count);
      call.sums[0] += n;
      for (Index c = 0; c < channels_; ++c) {
        const double shift = x[c], first = partial[c], second = partial[channels_ + c];
        call.sums[1 + c] += n * shift + first;
        call.sums[1 + channels_ + c] += second + shift * (2 * first + n * shift);
      }
    });
  }

  void forward(const Call& call) const override {
    const Moments moments = moments_of(call);
    each_block(call, [&](Index at, Index count) {
      for (Index end = at + count * channels_; at < end; at += channels_) {
        map(
            call.out[0].value + at, channels_,
            [](Vec x, Vec mean, Vec gain, Vec bias) { return simd::fma(x - mean, gain, bias); }, call.in[0].value + at,
            moments.mean, moments.gain, call.weights[1].value);
      }
    });
  }

  void survey_backward(const Call& call) const override {
    const Moments moments = moments_of(call);
    std::fill_n(call.sums, meeting_size, 0.0);
    each_block(call, [&](Index at, Index count) {
      const float *x = call.in[0].value + at, *dy = call.out[0].gradient + at;
      sum_pairs(call.scratch, count, [=, width = channels_](Index r, Index c, auto lanes) {
        const Vec centred = simd::load(x + r * width + c, lanes) - simd::load(moments.mean + c, lanes);
        return std::pair{simd::load(dy + r * width + c, lanes), centred};
      });
      for (Index i = 0; i < 2 * channels_; ++i) call.sums[1 + i] += call.scratch[i];
    });
  }

  void backward(const Call& call) const override {
    const bool learns = meeting_size > 0 && call.weights[0].gradient != nullptr && call.weights[1].gradient != nullptr;
    if (learns && !call.training) survey_backward(call);  // no meeting took place
    const Moments moments = moments_of(call);
    for (Index c = 0; learns && c < channels_; ++c) {
      float &scale = call.weights[0].gradient[c], &bias = call.weights[1].gradient[c];
      scale = (call.accumulate ? scale : 0) + static_cast<float>(call.sums[1 + channels_ + c]) * moments.inverse[c];
      bias = (call.accumulate ? bias : 0) + static_cast<float>(call.sums[1 + c]);
    }
    if (call.in[0].gradient == nullptr) return;
    // dx = gain · (dy - drift - (x - mean) · slope); the last two terms are what x does through the batch's statistics.
    float *drift = call.scratch + 5 * channels_, *slope = drift + channels_;
    zero(drift, 2 * channels_);
    for (Index c = 0; from_batch(call) && c < channels_; ++c) {
      const double *back = call.totals + meeting_size, inverse = moments.inverse[c];
      drift[c] = static_cast<float>(back[1 + c] / call.totals[0]);
      slope[c] = static_cast<float>(back[1 + channels_ + c] / call.totals[0] * inverse * inverse);
    }
    each_block(call, [&](Index at, Index count) {
      for (Index end = at + count * channels_; at < end; at += channels_) {
        map(
            call.in[0].gradient + at, channels_,
            [](Vec x, Vec dy, Vec mean, Vec gain, Vec a, Vec b) { return gain * simd::fma(mean - x, b, dy - a); },
            call.in[0].value + at, call.out[0].gradient + at, moments.mean, moments.gain, drift, slope);
      }
    });
  }

  void commit(const double* totals, Index which, float* statistic) const override {
    const double n = totals[0];
    for (Index c = 0; n > 1 && c < channels_; ++c) {
      const double seen = which == kMean ? totals[1 + c] / n : variance(totals, c) * n / (n - 1);
      const auto next = static_cast<float>(statistic[c] + momentum_ * (seen - statistic[c]));
      if (std::isfinite(next)) statistic[c] = next;
    }
  }

 private:
  static constexpr Index kMean = 2, kVariance = 3;

  struct Moments {
    const float *mean, *inverse, *gain;  // inverse = 1 / deviation; gain = scale · inverse
  };

  bool from_batch(const Call& call) const { return call.training && meeting_size > 0 && call.totals[0] > 1; }

  double variance(const double* totals, Index c) const {
    const double mean = totals[1 + c] / totals[0];
    return std::max(totals[1 + channels_ + c] / totals[0] - mean * mean, 0.0);
  }

  Moments moments_of(const Call& call) const {
    float *mean = call.scratch + 2 * channels_, *inverse = mean + channels_, *gain = inverse + channels_;
    const bool fresh = from_batch(call);
    for (Index c = 0; fresh && c < channels_; ++c) {
      mean[c] = static_cast<float>(call.totals[1 + c] / call.totals[0]);
      inverse[c] = static_cast<float>(variance(call.totals, c));
    }
    map(
        inverse, channels_, [epsilon = static_cast<float>(epsilon_)](Vec v) { return 1.0F / simd::sqrt(v + epsilon); },
        fresh ? inverse : call.weights[kVariance].value);
    map(gain, channels_, [](Vec a, Vec b) { return a * b; }, inverse, call.weights[0].value);
    return {fresh ? mean : call.weights[kMean].value, inverse, gain};
  }

  // Calls body(offset, positions) on short runs that cover all positions within the rows' lengths.
  template <class Body>
  void each_block(const Call& call, const Body& body) const {
    constexpr Index kBlock = 64;
    const bool ragged = steps_ > 0 && call.in[0].lengths != nullptr;
    for (Index row = 0; row < (ragged ? call.rows : 1); ++row) {
      const Index count = ragged ? call.in[0].lengths[row] * (positions_ / steps_) : call.rows * positions_;
      for (Index at = 0; at < count; at += kBlock)
        body((row * positions_ + at) * channels_, std::min(kBlock, count - at));
    }
  }

  // With (a, b) = pair(position, channel, lanes), writes Σa for each channel and then Σa·b.
  template <class Pair>
  void sum_pairs(float* sums, Index count, const Pair& pair) const {
    simd::each_vector(channels_, [&](Index c, auto lanes) {
      Vec plain{}, products{};
      for (Index r = 0; r < count; ++r) {
        const auto [a, b] = pair(r, c, lanes);
        plain += a;
        products += a * b;
      }
      simd::store(sums + c, plain, lanes);
      simd::store(sums + channels_ + c, products, lanes);
    });
  }

  double epsilon_, momentum_;
  Index channels_, positions_;
  Index steps_;  // 0 without a time axis
};

}  // namespace

OpPointer make_batch_norm(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<BatchNorm>(settings, only(inputs));
}

}  // namespace ranvier
