#include "kernels/arrays.hpp"
#include "ops/makers.hpp"
#include "simd/math.hpp"

namespace ranvier {
namespace {

using simd::Vec;

// `function` gives y from x, and `derivative` gives dy/dx from x and y.
template <class Function, class Derivative>
class Elementwise final : public Op {
 public:
  Elementwise(const Shape& input, Function function, Derivative derivative)
      : function_(function), derivative_(derivative), size_(count_of(input)) {
    outputs = {input};
    timed_inputs = {0};
    streams = true;
  }

  void forward(const Call& call) const override {
    each_part(call, [&](Index at, Index size) { map(call.out[0].value + at, size, function_, call.in[0].value + at); });
  }

  void backward(const Call& call) const override {
    const auto chain = [derivative = derivative_](Vec x, Vec y, Vec dy) { return dy * derivative(x, y); };
    each_part(call, [&](Index at, Index size) {
      map(call.in[0].gradient + at, size, chain, call.in[0].value + at, call.out[0].value + at,
          call.out[0].gradient + at);
    });
  }

 private:
  template <class Body>
  void each_part(const Call& call, const Body& body) const {
    const Index size = call.rows * size_;
    split(call.workers, size * kPassCost, size, kLine, [&](Range part) { body(part.begin, part.size()); });
  }

  Function function_;
  Derivative derivative_;
  Index size_;
};

class Softmax final : public Op {
 public:
  explicit Softmax(const Shape& input) : size_(count_of(input)), width_(input.back()) {
    outputs = {input};
    if (input.size() > 1) timed_inputs = {0};
    streams = input.size() > 1;
    work = 1000 * static_cast<double>(size_) / static_cast<double>(width_);
  }

  void forward(const Call& call) const override {
    for (Index at = 0; at < call.rows * size_; at += width_)
      softmax(call.out[0].value + at, call.in[0].value + at, width_);
  }

  void backward(const Call& call) const override {
    for (Index at = 0; at < call.rows * size_; at += width_) {
      const float *y = call.out[0].value + at, *dy = call.out[0].gradient + at;
      const float mean = sum_of(width_, [](Vec p, Vec d) { return p * d; }, y, dy);
      map(call.in[0].gradient + at, width_, [=](Vec p, Vec d) { return p * (d - mean); }, y, dy);
    }
  }

 private:
  Index size_, width_;
};

}  // namespace

OpPointer make_activation(const Settings& settings, const Shapes& inputs) {
  const Shape& input = only(inputs);
  const std::string& name = settings.get<std::string>("name");
  const float k = settings.number("parameter");
  const auto make = [&](auto function, auto derivative) -> OpPointer {
    return std::make_unique<Elementwise<decltype(function), decltype(derivative)>>(input, function, derivative);
  };
  using simd::splat;
  if (name == "softmax") return std::make_unique<Softmax>(input);
  if (name == "linear") return make([](Vec x) { return x; }, [](Vec, Vec) { return splat(1); });
  if (name == "relu") {
    return make([](Vec x) { return simd::max(Vec{}, x); }, [](Vec, Vec y) { return y > 0 ? splat(1) : Vec{}; });
  }
  if (name == "leaky_relu") {
    return make([k](Vec x) { return x > 0 ? x : k * x; }, [k](Vec x, Vec) { return x > 0 ? splat(1) : splat(k); });
  }
  if (name == "abs") {
    return make([](Vec x) { return simd::abs(x); }, [](Vec x, Vec) { return simd::sign(x); });
  }
  if (name == "threshold") {
    const float slope = settings.flag("pass_gradient") ? 1 : 0;
    return make([k](Vec x) { return x > k ? splat(1) : Vec{}; }, [slope](Vec, Vec) { return splat(slope); });
  }
  if (name == "sigmoid") {
    return make([k](Vec x) { return simd::sigmoid(k * x); }, [k](Vec, Vec y) { return k * y * (1.0F - y); });
  }
  if (name == "tanh") return make([](Vec x) { return simd::tanh(x); }, [](Vec, Vec y) { return 1.0F - y * y; });
  if (name == "softplus")
    return make([](Vec x) { return simd::softplus(x); }, [](Vec x, Vec) { return simd::sigmoid(x); });
  if (name == "silu") {
    return make([](Vec x) { return x * simd::sigmoid(x); },
                [](Vec x, Vec y) {
                  const Vec gate = simd::sigmoid(x);
                  return simd::fma(y, 1.0F - gate, gate);
                });
  }
  if (name == "gelu") {
    return make([](Vec x) { return x * simd::normal(x).cumulative; },
                [](Vec x, Vec) {
                  const auto [cumulative, density] = simd::normal(x);
                  return simd::fma(x, density, cumulative);
                });
  }
  refuse("there is no activation " + name);
}

}  // namespace ranvier
