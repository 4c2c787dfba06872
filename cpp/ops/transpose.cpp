#include <numeric>

#include "kernels/matrix.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

// Writes one row in a new order: the output's axis i has sizes[i] entries, strides[i] apart in the input.
struct Reordering {
  Shape sizes, strides;

  // The output's axis i is the input's axes[i].
  Reordering(const Shape& input, const Shape& axes) {
    for (const Index axis : axes) {
      sizes.push_back(input[axis]);
      strides.push_back(count_of(std::span(input).subspan(axis + 1)));
    }
  }

  float* write(float* to, const float* from, std::size_t axis = 0) const {
    if (axis + 2 == sizes.size() && strides[axis] == 1) {
      transpose_matrix({to, sizes[axis + 1]}, {from, strides[axis + 1]}, {0, sizes[axis + 1]}, sizes[axis]);
      return to + sizes[axis] * sizes[axis + 1];
    }
    for (Index i = 0; i < sizes[axis]; ++i, from += strides[axis]) {
      if (axis + 1 == sizes.size()) {
        *to++ = *from;
      } else {
        to = write(to, from, axis + 1);
      }
    }
    return to;
  }
};

class Transpose final : public Op {
 public:
  Transpose(const Shape& input, const Shape& axes, const Shape& inverse)
      : there_(input, axes), back_(there_.sizes, inverse), size_(count_of(input)) {
    outputs = {there_.sizes};
    streams = axes[0] == 0;
    if (streams) timed_inputs = {0};
  }

  void forward(const Call& call) const override {
    for (Index at = 0; at < call.rows * size_; at += size_) there_.write(call.out[0].value + at, call.in[0].value + at);
  }

  void backward(const Call& call) const override {
    for (Index at = 0; at < call.rows * size_; at += size_)
      back_.write(call.in[0].gradient + at, call.out[0].gradient + at);
  }

 private:
  Reordering there_, back_;
  Index size_;
};

}  // namespace

OpPointer make_transpose(const Settings& settings, const Shapes& inputs) {
  Shape axes = settings.get<Shape>("axes"), inverse(only(inputs).size());
  std::iota(inverse.begin(), inverse.end(), 1);
  if (!std::is_permutation(axes.begin(), axes.end(), inverse.begin(), inverse.end())) {
    refuse("the axes must be " + spelled(inverse) + " in some order");
  }
  for (Index i = 0; i < std::ssize(axes); ++i) inverse[--axes[i]] = i;
  return std::make_unique<Transpose>(inputs[0], axes, inverse);
}

}  // namespace ranvier
