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
    if (rearranges()) {
      scratch_size = times(positions_, depth_ + round_up(width_, kLine));
      fixed_scratch_size = (depth_ + 1) * 2 * kLine;
    }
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
      Term term{.left = call.in[0].value, .left_row = 1, .left_depth = depth_, .right = {dy, width_}, .depth = rows};
      if (rearranges() && rows >= 2 * kLine) term = rearranged(call, rows);
      multiply({.rows = depth_,
                .columns = width_,
                .first = term,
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
  // A large layer reads x and dy so often that it pays to copy them into the order in which they are read.
  bool rearranges() const { return depth_ >= 384 && width_ >= 384; }

  Term rearranged(const Call& call, Index rows) const {
    const Index pitch = odd_lines(rows);
    float *packed = call.scratch, *transposed = packed + packed_size(rows, width_);
    split(call.workers, rows * (depth_ + width_) * kPassCost, rows, kLine, [&](Range part) {
      transpose_matrix({transposed, pitch}, {call.in[0].value, depth_}, part, depth_);
      copy_matrix(Matrix::packed(packed, rows, width_).from_row(part.begin),
                  {call.out[0].gradient + part.begin * width_, width_}, part.size(), width_);
    });
    return {.left = transposed, .left_row = pitch, .right = ConstMatrix::packed(packed, rows, width_), .depth = rows};
  }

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
