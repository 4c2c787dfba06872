#include "ops/linear.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

class Dense final : public Linear {
 public:
  Dense(const Shape& input, const Shape& kernel, bool bias)
      : Linear(kernel, bias), positions_(count_of(input) / depth_) {
    outputs = {input};
    outputs[0].back() = width_;
    if (input.size() > 1) timed_inputs = {0};
    streams = input.size() > 1;
    work = static_cast<double>(positions_) * static_cast<double>(packed_size(depth_, width_));
  }

  void forward(const Call& call) const override {
    apply(call, {.left = call.in[0].value, .left_row = depth_, .depth = depth_}, call.rows * positions_,
          call.out[0].value, call.workers);
  }

  void backward(const Call& call) const override {
    const Index rows = call.rows * positions_;
    const float* dy = call.out[0].gradient;
    backward_through_bias(call, 0, rows, call.accumulate);
    if (call.weights[0].gradient != nullptr) {  // xᵀ · dy
      multiply({.rows = depth_,
                .columns = width_,
                .first = {.left = call.in[0].value, .left_row = 1, .left_depth = depth_, .right = {dy, width_}, .depth = rows},
                .out = kernel_gradient(call),
                .accumulate = call.accumulate},
               call.workers);
    }
    if (call.in[0].gradient != nullptr) {  // dy · kernelᵀ
      const ConstMatrix transposed = ConstMatrix::packed(call.weights[0].transposed, width_, depth_);
      multiply({.rows = rows,
                .columns = depth_,
                .first = {.left = dy, .left_row = width_, .right = transposed, .depth = width_},
                .out = {call.in[0].gradient, depth_},
                .alone = true},
               call.workers);
    }
  }

 private:
  Index positions_;  // per row
};

}  // namespace

OpPointer make_pointwise(const Shape& input, const Shape& kernel, bool bias) {
  return std::make_unique<Dense>(input, kernel, bias);
}

OpPointer make_dense(const Settings& settings, const Shapes& inputs) {
  return make_pointwise(only(inputs), {inputs[0].back(), settings.whole("units")}, settings.flag("bias"));
}

}  // namespace ranvier
