#include "kernels/arrays.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

class Concatenate final : public Op {
 public:
  Concatenate(Index axis, const Shapes& inputs) : outer_(count_of(std::span(inputs[0]).first(axis))) {
    Shape shape = inputs[0];
    shape[axis] = 0;
    for (Shape other : inputs) {
      require(other.size() == shape.size(), "the inputs must have equally many axes");
      if (axis > 0) timed_inputs.push_back(std::ssize(widths_));
      widths_.push_back(count_of(std::span(other).subspan(axis)));
      other[axis] = shape[axis] += other[axis];
      require(other == shape, "the inputs may differ only along the axis that is joined");
    }
    width_ = count_of(shape) / outer_;
    outputs = {shape};
    streams = axis > 0;
  }

  void forward(const Call& call) const override {
    float* to = call.out[0].value;
    for (std::size_t i = 0; i < widths_.size(); to += widths_[i++]) {
      copy_rows(to, width_, call.in[i].value, widths_[i], call.rows * outer_, widths_[i]);
    }
  }

  void backward(const Call& call) const override {
    const float* from = call.out[0].gradient;
    for (std::size_t i = 0; i < widths_.size(); from += widths_[i++]) {
      if (call.in[i].gradient != nullptr)
        copy_rows(call.in[i].gradient, widths_[i], from, width_, call.rows * outer_, widths_[i]);
    }
  }

 private:
  Index outer_, width_ = 0;
  std::vector<Index> widths_;  // floats that each input adds to a run of the output
};

}  // namespace

OpPointer make_concatenate(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<Concatenate>(settings.axis(inputs[0]), inputs);
}

}  // namespace ranvier
