#include "engine/plan.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace ranvier {

// Hands out room per row. Room that is given back is the next to be used, while it is still in cache.
class Plan::Layout {
 public:
  Index take(Index size) {
    std::vector<Index>& spare = spare_[round_up(size, kLine)];
    if (spare.empty()) {
      require(total < (Index{1} << 60), "the network is too large");
      return std::exchange(total, total + round_up(size, kLine));
    }
    const Index offset = spare.back();
    spare.pop_back();
    return offset;
  }

  void give_back(Index offset, Index size) { spare_[round_up(size, kLine)].push_back(offset); }

  Index total = 0;

 private:
  std::map<Index, std::vector<Index>> spare_;
};

Plan::Plan(const std::vector<Node>& nodes, const Weights& layouts, Request asked)
    : request(std::move(asked)), weights(layouts), transposed(layouts.count(), kNone) {
  build_steps(nodes);
  absorb_relus();
  Layout layout;
  lay_out_forward(layout);
  write_program(lay_out_backward(layout));
  row_size = layout.total;
}

void Plan::build_steps(const std::vector<Node>& nodes) {
  for (const Shape& shape : request.inputs) {
    check_shape(shape);
    const bool ragged = values.size() < request.ragged.size() && request.ragged[values.size()];
    values.push_back({.shape = shape, .size = count_of(shape), .lengths = ragged ? length_arrays++ : kNone});
    work += static_cast<double>(values.back().size * kPassCost);
  }
  std::vector<Index> first_outputs;
  for (const Node& node : nodes) {
    first_outputs.push_back(std::ssize(values));
    values.resize(values.size() + node.output_count);
  }
  // Only the nodes that lead to a target are run.
  std::vector<bool> wanted(values.size()), needed(nodes.size());
  for (const Index target : request.targets) {
    require(target >= 0 && target < std::ssize(values), "the graph has no such value");
    wanted[target] = true;
  }
  for (Index number = std::ssize(nodes) - 1; number >= 0; --number) {
    const auto outputs = wanted.begin() + first_outputs[number];
    needed[number] = std::count(outputs, outputs + nodes[number].output_count, true) > 0;
    for (const Index input : nodes[number].inputs) wanted[input] = wanted[input] || needed[number];
  }
  for (Index number = 0; number < std::ssize(nodes); ++number) {
    if (!needed[number]) continue;
    steps.push_back(in_layer(nodes[number], [&] { return make_step(nodes[number], number, first_outputs[number]); }));
  }
}

Plan::Step Plan::make_step(const Node& node, Index number, Index first_output) {
  Shapes shapes;
  Index traffic = 0;
  for (const Index input : node.inputs) {
    shapes.push_back(values[input].shape);
    traffic += values[input].size;
  }
  Step step{.node = &node, .number = number, .op = make_op(node.kind, node.settings, shapes)};
  const Op& op = *step.op;
  require(std::ssize(op.outputs) == node.output_count && op.weights.size() == node.weights.size(),
          "it is wired wrongly");
  for (std::size_t i = 0; i < op.weights.size(); ++i) {
    const WeightLayout& stored = weights[node.weights[i]];
    if (stored.shape != op.weights[i].shape || stored.role != op.weights[i].role) {
      refuse("an input of " + spelled(shapes[0]) + " does not fit its " + op.weights[i].name + " " +
             spelled(stored.shape));
    }
  }
  for (const Shape& shape : op.outputs) {
    step.outputs.push_back(first_output + std::ssize(step.outputs));
    values[step.outputs.back()] = {.shape = shape, .size = count_of(shape)};
    traffic += count_of(shape);
  }
  const auto ragged = [&](Index input) { return values[node.inputs[input]].lengths != kNone; };
  if (std::any_of(op.timed_inputs.begin(), op.timed_inputs.end(), ragged))
    values[first_output].lengths = length_arrays++;
  step.work = op.work + static_cast<double>(traffic) * kPassCost / 2;
  return step;
}

void Plan::absorb_relus() {
  std::vector<Index> uses(values.size()), producer(values.size(), kNone);
  for (const Index target : request.targets) ++uses[target];
  for (const Step& step : steps) {
    for (const Index input : step.node->inputs) ++uses[input];
  }
  std::vector<Step> kept;
  for (Step& step : steps) {
    const Index input = step.node->inputs[0];
    const bool relu = step.node->kind == "activation" && step.node->settings.get<std::string>("name") == "relu";
    if (relu && uses[input] == 1 && producer[input] != kNone && kept[producer[input]].op->absorb_relu()) {
      kept[producer[input]].outputs[0] = step.outputs[0];
      continue;
    }
    producer[step.outputs[0]] = std::ssize(kept);
    kept.push_back(std::move(step));
  }
  steps = std::move(kept);
}

void Plan::lay_out_forward(Layout& layout) {
  std::vector<const Step*> last_reader(values.size());
  for (const Step& step : steps) {
    for (const Index input : step.node->inputs) last_reader[input] = &step;
  }
  for (const Index target : request.targets) last_reader[target] = nullptr;
  for (std::size_t input = 0; input < request.inputs.size(); ++input)
    values[input].offset = layout.take(values[input].size);
  for (Step& step : steps) {
    const Op& op = *step.op;
    for (const Index output : step.outputs) values[output].offset = layout.take(values[output].size);
    for (const Index input : step.node->inputs) {
      if (request.backward || last_reader[input] != &step) continue;
      layout.give_back(values[input].offset, values[input].size);
      last_reader[input] = nullptr;
    }
    if (request.backward && op.saved_size > 0) step.saved = layout.take(op.saved_size);
    const bool stateful = step.number < std::ssize(request.stateful) && request.stateful[step.number];
    if (stateful && op.state_size > 0) step.state = std::exchange(state_size, state_size + op.state_size);
    if (op.meeting_size > 0) step.meeting = std::exchange(meeting_size, meeting_size + op.meeting_size);
    step.first_tensor =
        std::exchange(tensor_count, tensor_count + std::ssize(step.node->inputs) + std::ssize(step.outputs));
    step.first_weight = std::exchange(weight_count, weight_count + std::ssize(step.node->weights));
    if (op.checks_values) checked_steps = &step - steps.data() + 1;
    scratch_size = std::max(scratch_size, op.scratch_size);
    fixed_scratch_size = std::max(fixed_scratch_size, op.fixed_scratch_size);
    preferred_rows = std::max(preferred_rows, op.preferred_rows);
    largest_work = std::max(largest_work, step.work / static_cast<double>(op.turns));
    work += step.work;
  }
}

// Returns which steps run backward.
std::vector<bool> Plan::lay_out_backward(Layout& layout) {
  std::vector<bool> goes_back(steps.size()), learns(values.size()), written(weights.count());
  if (!request.scored) return goes_back;
  Index widest = 0;
  for (const Index target : request.targets) widest = std::max(widest, values[target].size);
  y = layout.take(widest);
  y_weights = layout.take(widest);
  std::fill_n(learns.begin(), request.inputs.size(), request.input_gradients);
  const auto trainable = [&](Index weight) { return weights[weight].trainable; };
  for (const Step& step : steps) {
    const Node& node = *step.node;
    const bool any = std::any_of(node.weights.begin(), node.weights.end(), trainable) ||
                     std::any_of(node.inputs.begin(), node.inputs.end(), [&](Index input) { return learns[input]; });
    for (const Index output : step.outputs) learns[output] = any && request.backward;
  }
  const auto room_for_gradient = [&](Index number) {
    const Index offset = layout.take(values[number].size);
    if (learns[number] && values[number].gradient == kNone) values[number].gradient = offset;
    return offset;
  };
  for (const Index target : request.targets) seeds.push_back(room_for_gradient(target));
  for (Index at = std::ssize(steps) - 1; at >= 0; --at) {
    Step& step = steps[at];
    const Node& node = *step.node;
    goes_back[at] =
        std::any_of(step.outputs.begin(), step.outputs.end(), [&](Index out) { return values[out].gradient != kNone; });
    if (!goes_back[at]) continue;
    for (const Index input : node.inputs)
      step.input_gradients.push_back(learns[input] ? room_for_gradient(input) : kNone);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Value& input = values[node.inputs[i]];
      if (step.input_gradients[i] != input.gradient) layout.give_back(step.input_gradients[i], input.size);
    }
    for (const Index output : step.outputs) {
      if (values[output].gradient != kNone) layout.give_back(values[output].gradient, values[output].size);
    }
    for (std::size_t i = 0; i < node.weights.size(); ++i) {
      const Index weight = node.weights[i];
      const WeightSpec& spec = step.op->weights[i];
      step.first_writer = !written[weight];
      written[weight] = true;
      if (spec.role != Role::kKernel || transposed[weight] != kNone || !(spec.feeds_back || learns[node.inputs[0]]))
        continue;
      transposed[weight] = std::exchange(transposed_size, transposed_size + weights.transposed_size(weight));
      step.transposes.push_back(weight);
    }
  }
  for (Index weight = 0; request.backward && weight < weights.count(); ++weight) {
    if (trainable(weight) && !written[weight]) untouched.push_back(weight);
  }
  return goes_back;
}

void Plan::write_program(const std::vector<bool>& goes_back) {
  stages = {{{Instruction::kLoad, 0}}};
  const auto append = [&](Index step, Instruction::Kind survey, Instruction::Kind kind) {
    if (request.training && steps[step].meeting != kNone) {
      stages.back().push_back({survey, step});
      stages.emplace_back();
    }
    stages.back().push_back({kind, step});
  };
  for (Index step = 0; step < std::ssize(steps); ++step)
    append(step, Instruction::kSurveyForward, Instruction::kForward);
  stages.back().push_back({Instruction::kFinish, 0});
  for (Index step = std::ssize(steps) - 1; step >= 0; --step) {
    if (goes_back[step]) append(step, Instruction::kSurveyBackward, Instruction::kBackward);
  }
  if (request.input_gradients) stages.back().push_back({Instruction::kReturnGradients, 0});
}

}  // namespace ranvier
