#include "kernels/arrays.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

class Reshape final : public Op {
 public:
  Reshape(Shape shape, const Shape& input) : size_(count_of(input)) {
    const auto open = std::find(shape.begin(), shape.end(), -1);
    if (open != shape.end()) *open = 1;
    require(std::all_of(shape.begin(), shape.end(), [](Index size) { return size > 0; }),
            "only one size can be -1, and none 0");
    if (open != shape.end()) *open = size_ / count_of(shape);
    require(count_of(shape) == size_, "the number of values must stay the same");
    check_shape(shape);
    outputs = {shape};
    streams = shape[0] == input[0];
    if (streams) timed_inputs = {0};
  }

  void forward(const Call& call) const override { copy(call.out[0].value, call.in[0].value, call.rows * size_); }
  void backward(const Call& call) const override { copy(call.in[0].gradient, call.out[0].gradient, call.rows * size_); }

 private:
  Index size_;
};

}  // namespace

OpPointer make_reshape(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<Reshape>(settings.get<Shape>("shape"), only(inputs));
}

}  // namespace ranvier
