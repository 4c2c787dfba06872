#include "engine/stepper.hpp"

namespace ranvier {
namespace {

// A constant holds for the whole signal. A signal has a step per sample, and its past steps never change.
// A summary, such as a last state, stands for the history so far, and is made anew at each sample.
enum class Flow : std::uint8_t { kConstant, kSummary, kSignal };

Flow flow_through(const Plan::Step& step, const std::vector<Flow>& flows) {
  const std::vector<Index>&inputs = step.node->inputs, &timed = step.op->timed_inputs;
  Flow flow = Flow::kConstant;
  for (const Index input : inputs) flow = std::max(flow, flows[input]);
  if (flow != Flow::kSignal) return flow;
  for (Index i = 0; i < std::ssize(inputs); ++i) {
    const bool along_time = timed.empty() ? i == 0 : std::find(timed.begin(), timed.end(), i) != timed.end();
    require(step.op->streams && (along_time || flows[inputs[i]] != Flow::kSignal),
            "it needs the future or changes the time axis, so it cannot stream");
    require(flows[inputs[i]] != Flow::kSummary, "it joins the signal with a summary of all of it, so it cannot stream");
  }
  return timed.empty() ? Flow::kSummary : Flow::kSignal;
}

Shape without_time(const Shape& shape) { return {shape.begin() + 1, shape.end()}; }

}  // namespace

Stepper::Stepper(const Network& network, const Shapes& shapes, const std::vector<bool>& timed) : network_(network) {
  require(timed.size() == shapes.size(), "each input is a signal or not");
  const PlanPointer whole = network.plan({.inputs = shapes, .targets = network.outputs()});
  Request request{
      .inputs = shapes, .targets = network.outputs(), .stateful = std::vector<bool>(network.nodes().size())};
  std::vector<Flow> flows(whole->values.size());
  for (std::size_t input = 0; input < shapes.size(); ++input) {
    input_shapes_.push_back(timed[input] ? without_time(shapes[input]) : shapes[input]);
    if (!timed[input]) continue;
    flows[input] = Flow::kSignal;
    request.inputs[input][0] = 1;
  }
  for (const Plan::Step& step : whole->steps) {
    const Flow flow = in_layer(*step.node, [&] { return flow_through(step, flows); });
    for (const Index output : step.outputs)
      flows[output] = output == step.outputs[0] ? flow : std::min(flow, Flow::kSummary);
    request.stateful[step.number] = flows[step.node->inputs[0]] == Flow::kSignal;
  }
  plan_ = network.plan(request);
  for (const Plan::Step& step : plan_->steps) {
    const bool one_step = flows[step.outputs[0]] != Flow::kSignal || plan_->values[step.outputs[0]].shape[0] == 1;
    in_layer(*step.node, [&] { require(one_step, "it needs the signal's whole length, so it cannot stream"); });
  }
  for (const Index output : network.outputs()) {
    const Shape& shape = plan_->values[output].shape;
    output_shapes_.push_back(flows[output] == Flow::kSignal ? without_time(shape) : shape);
  }
  may_refuse_late_ = plan_->checked_steps > 0;
}

void Stepper::step(const Data& data, float* state, std::span<float* const> outputs) const {
  if (data.count == 0) return;
  const auto lock = network_.weights.reading();
  Batch batch(*plan_, network_.weights.values(), data.count);
  Errand errand{.data = data, .positions = {0, data.count}, .outputs = outputs, .state = state};
  Team::form(batch.threads(), plan_->work * static_cast<double>(data.count), nullptr, [&](Team& team) {
    if (data.count > 1 || may_refuse_late_) {  // else the one sample is checked as it is read
      batch.run(team, {.data = data, .positions = errand.positions, .care = Errand::kOnlyChecking});
      errand.care = Errand::kTrusting;
    }
    batch.run(team, errand);
  });
}

}  // namespace ranvier
