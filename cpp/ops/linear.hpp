// What dense and convolutional layers share: a kernel, a bias, and a ReLU that costs no pass of its own.
#pragma once

#include "kernels/arrays.hpp"
#include "kernels/product.hpp"
#include "ops/op.hpp"

namespace ranvier {

class Linear : public Op {
 public:
  bool absorb_relu() override { return relu_ = true; }

 protected:
  // `kernel` is (..., inputs, outputs).
  Linear(const Shape& kernel, bool bias)
      : width_(kernel.back()), depth_(count_of(kernel) / kernel.back()), bias_(bias) {
    weights.push_back({"kernel", kernel, Role::kKernel});
    if (bias) weights.push_back({"bias", {width_}, Role::kVector});
  }

  // Multiplies `rows` rows of the left operand, laid out as `term` says, by the kernel.
  RANVIER_INLINE void apply(const Call& call, Term term, Index rows, float* out, Workers* workers) const {
    term.right = ConstMatrix::packed(call.weights[0].value, depth_, width_);
    multiply({.rows = rows,
              .columns = width_,
              .first = term,
              .out = {out, width_},
              .bias = bias_ ? call.weights[1].value : nullptr,
              .relu = relu_,
              .alone = call.alone},
             workers);
  }

  // Takes `rows` rows of the output's gradient back through the ReLU, in place, and sums them for the bias.
  void backward_through_bias(const Call& call, Index first, Index rows, bool accumulate) const;

  Matrix kernel_gradient(const Call& call) const { return Matrix::packed(call.weights[0].gradient, depth_, width_); }

  Index width_, depth_;

 private:
  bool bias_, relu_ = false;
};

// A dense layer; `kernel` may have a leading axis of size 1, for a convolution with one tap.
OpPointer make_pointwise(const Shape& input, const Shape& kernel, bool bias);

}  // namespace ranvier
