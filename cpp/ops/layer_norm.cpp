#include <cmath>

#include "kernels/arrays.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

using simd::Vec;

class LayerNorm final : public Op {
 public:
  LayerNorm(const Settings& settings, const Shape& input)
      : epsilon_(settings.number("epsilon")), width_(input.back()), positions_(count_of(input) / width_) {
    outputs = {input};
    weights = {{"scale", {width_}, Role::kVector}, {"bias", {width_}, Role::kVector}};
    if (input.size() > 1) timed_inputs = {0};
    streams = input.size() > 1;
    saved_size = 2 * positions_;  // the mean and 1 / deviation
    work = static_cast<double>(positions_) * 1000;
  }

  void forward(const Call& call) const override {
    const float share = 1 / static_cast<float>(width_);
    for (Index at = 0; at < call.rows * positions_; ++at) {
      const float* x = call.in[0].value + at * width_;
      const float first = x[0];  // measuring from it keeps a constant row at exactly zero
      const float mean = first + share * sum_of(width_, [=](Vec v) { return v - first; }, x);
      const float variance = share * sum_of(width_, [=](Vec v) { return (v - mean) * (v - mean); }, x);
      const float inverse = 1 / std::sqrt(variance + epsilon_);
      map(
          call.out[0].value + at * width_, width_,
          [=](Vec v, Vec scale, Vec bias) { return simd::fma((v - mean) * inverse, scale, bias); }, x,
          call.weights[0].value, call.weights[1].value);
      if (call.saved == nullptr) continue;
      call.saved[2 * at] = mean;
      call.saved[2 * at + 1] = inverse;
    }
  }

  void backward(const Call& call) const override {
    const float share = 1 / static_cast<float>(width_), *scale = call.weights[0].value;
    float *d_scale = call.weights[0].gradient, *d_bias = call.weights[1].gradient;
    const bool learns = d_scale != nullptr && d_bias != nullptr;
    if (learns && !call.accumulate) {
      zero(d_scale, width_);
      zero(d_bias, width_);
    }
    for (Index at = 0; at < call.rows * positions_; ++at) {
      const float *x = call.in[0].value + at * width_, *dy = call.out[0].gradient + at * width_;
      const float mean = call.saved[2 * at], inverse = call.saved[2 * at + 1];
      const auto normal = [=](Vec v) { return (v - mean) * inverse; };
      if (learns)
        map(d_scale, width_, [=](Vec sum, Vec v, Vec d) { return simd::fma(normal(v), d, sum); }, d_scale, x, dy);
      if (call.in[0].gradient == nullptr) continue;
      const float drift = share * sum_of(width_, [](Vec d, Vec s) { return d * s; }, dy, scale);
      const float slope = share * sum_of(width_, [=](Vec v, Vec d, Vec s) { return d * s * normal(v); }, x, dy, scale);
      map(
          call.in[0].gradient + at * width_, width_,
          [=](Vec v, Vec d, Vec s) { return (d * s - drift - normal(v) * slope) * inverse; }, x, dy, scale);
    }
    if (learns) add_column_sums(d_bias, call.out[0].gradient, width_, call.rows * positions_, width_);
  }

 private:
  float epsilon_;
  Index width_, positions_;
};

}  // namespace

OpPointer make_layer_norm(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<LayerNorm>(settings, only(inputs));
}

}  // namespace ranvier
