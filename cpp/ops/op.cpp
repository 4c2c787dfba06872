#include "ops/op.hpp"

#include "kernels/arrays.hpp"
#include "ops/makers.hpp"

namespace ranvier {

OpPointer make_op(const std::string& kind, const Settings& settings, const Shapes& inputs) {
  static constexpr std::pair<std::string_view, Maker*> kMakers[] = {
      {"activation", make_activation},
      {"arithmetic", make_arithmetic},
      {"average_pool", make_average_pool},
      {"batch_norm", make_batch_norm},
      {"concatenate", make_concatenate},
      {"convolution", make_convolution},
      {"dense", make_dense},
      {"dropout", make_dropout},
      {"embedding", make_embedding},
      {"global_average_pool", make_global_average_pool},
      {"global_max_pool", make_global_max_pool},
      {"global_std_pool", make_global_std_pool},
      {"gru", make_gru},
      {"layer_norm", make_layer_norm},
      {"lstm", make_lstm},
      {"max_pool", make_max_pool},
      {"repeat", make_repeat},
      {"reshape", make_reshape},
      {"rnn", make_rnn},
      {"slice", make_slice},
      {"transpose", make_transpose},
      {"up_sample", make_up_sample},
  };
  require(!inputs.empty(), "it needs an input");
  for (const Shape& shape : inputs) check_shape(shape);
  for (const auto& [name, make] : kMakers) {
    if (name != kind) continue;
    OpPointer op = make(settings, inputs);
    for (const Shape& shape : op->outputs) check_shape(shape);
    for (const WeightSpec& weight : op->weights) check_shape(weight.shape);
    return op;
  }
  refuse("there is no operation " + kind);
}

const Shape& only(const Shapes& inputs) {
  require(inputs.size() == 1, "it takes one input");
  return inputs[0];
}

Shape sequence(const Shape& input) {
  require(input.size() == 2, "it takes (time, channels)");
  return input;
}

void zero_tails(float* values, const Index* lengths, Index rows, const Shape& shape) {
  if (lengths == nullptr) return;
  const Index steps = shape[0], width = count_of(shape) / steps;
  for (Index row = 0; row < rows; ++row)
    zero(values + (row * steps + lengths[row]) * width, (steps - lengths[row]) * width);
}

}  // namespace ranvier
