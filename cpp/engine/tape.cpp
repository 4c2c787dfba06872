#include "engine/tape.hpp"

#include <limits>

namespace ranvier {

PlanPointer Tape::forward_plan(const Source& source) const {
  return network_.plan(source, {.targets = network_.outputs(), .training = training_});
}

void Tape::forward(const Source& source, std::span<float* const> outputs, Supervisor* supervisor) {
  const Data& data = source.data;
  require(data.count > 0, "x has no rows");
  const PlanPointer plan = forward_plan(source);
  if (training_) key_ = simd::subkey(network_.draw(), 1);
  Batch batch(*plan, network_.weights.values(), data.count);
  {
    const auto lock = network_.weights.reading();
    weights_version_ = network_.weights_version;
    statistics_version_ = network_.statistics_version;
    batch.run({.data = data, .positions = {0, data.count}, .key = key_, .outputs = outputs}, supervisor);
  }
  if (plan->stages.size() == 1) return;
  const auto lock = network_.weights.writing();
  batch.commit_statistics(network_.weights.values());
  ++network_.statistics_version;
}

void Tape::backward(const Source& source, std::span<float* const> input_gradients,
                    const std::map<Index, float*>& gradients, Supervisor* supervisor) const {
  const Data& data = source.data;
  const Weights& weights = network_.weights;
  require(data.count > 0, "x has no rows");
  const PlanPointer plan = network_.plan(source, {.targets = network_.outputs(),
                                                  .scored = true,
                                                  .training = training_,
                                                  .backward = true,
                                                  .input_gradients = true});
  std::vector<Objective> objectives;
  for (const Index output : network_.outputs()) objectives.push_back({"gradient", {}, output});
  const std::vector<Loss> losses = losses_for(*plan, data, objectives);

  const auto lock = weights.reading();
  if (weights_version_ != network_.weights_version ||
      (!training_ && statistics_version_ != network_.statistics_version)) {
    throw std::runtime_error("the model's weights have changed since vjp made this pullback; call vjp again");
  }
  Batch batch(*plan, weights.values(), data.count);
  Team::form(batch.threads(), 3 * plan->work * static_cast<double>(data.count), supervisor, [&](Team& team) {
    batch.run(team, {.data = data,
                     .positions = {0, data.count},
                     .key = key_,
                     .input_gradients = input_gradients,
                     .losses = losses});
    if (batch.gradients().size() == 1) return;
    split(&team, weights.trainable_size() * 2 * kPassCost, weights.trainable_size(), kLine,
          [&](Range range) { gather_gradients(batch.gradients(), range); });
  });
  for (const auto& [weight, array] : gradients) weights.unpack(weight, batch.gradients()[0], array);
}

}  // namespace ranvier
