#include "kernels/arrays.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

// Writes each run of `width` floats `factor` times over.
class Repeat final : public Op {
 public:
  Repeat(const Shape& output, Index factor, bool stretches_time)
      : factor_(factor), runs_(output[0] / factor), width_(count_of(output) / output[0]) {
    outputs = {output};
    if (stretches_time) timed_inputs = {0};
  }

  Index length_after(Index length) const override { return timed_inputs.empty() ? 1 : length * factor_; }

  void forward(const Call& call) const override {
    for (Index run = 0; run < call.rows * runs_; ++run) {
      copy_rows(call.out[0].value + run * factor_ * width_, width_, call.in[0].value + run * width_, 0, factor_,
                width_);
    }
  }

  void backward(const Call& call) const override {
    zero(call.in[0].gradient, call.rows * runs_ * width_);
    for (Index run = 0; run < call.rows * runs_; ++run) {
      add_column_sums(call.in[0].gradient + run * width_, call.out[0].gradient + run * factor_ * width_, width_,
                      factor_, width_);
    }
  }

 private:
  Index factor_, runs_, width_;
};

}  // namespace

OpPointer make_repeat(const Settings& settings, const Shapes& inputs) {
  Shape shape = only(inputs);
  shape.insert(shape.begin(), settings.whole("times"));
  return std::make_unique<Repeat>(shape, shape[0], false);
}

OpPointer make_up_sample(const Settings& settings, const Shapes& inputs) {
  const Shape input = sequence(only(inputs));
  const Index factor = settings.whole("factor");
  return std::make_unique<Repeat>(Shape{times(input[0], factor), input[1]}, factor, true);
}

}  // namespace ranvier
