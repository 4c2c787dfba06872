#include "engine/pass.hpp"

#include <cmath>
#include <numeric>

#include "kernels/arrays.hpp"

namespace ranvier {

double Pass::bytes_for(const Plan& plan, Index capacity) {
  const auto rows = static_cast<double>(capacity);
  const auto real = [](auto count) { return static_cast<double>(count); };
  const Index gradients = plan.request.backward ? plan.weights.trainable_size() : 0;
  const double floats =
      rows * real(plan.row_size + plan.scratch_size) + real(plan.fixed_scratch_size + plan.transposed_size + gradients);
  constexpr double kParts = 10;  // each starts on a cache line
  return kParts * Workspace::bytes_for<float>(floats / kParts) + rows * real((plan.length_arrays + 1) * sizeof(Index)) +
         real(plan.meeting_size * sizeof(double) + plan.request.targets.size() * sizeof(Tally) +
              plan.tensor_count * sizeof(Tensor) + plan.weight_count * sizeof(Weight));
}

Pass::Pass(const Plan& plan, const float* weights, Index capacity, const double* totals, Workspace& workspace)
    : plan_(plan),
      weights_(weights),
      totals_(totals),
      capacity_(capacity),
      memory_(workspace.take<float>(capacity * plan.row_size)),
      gradients_(workspace.take<float>(plan.request.backward ? plan.weights.trainable_size() : 0)),
      transposed_(workspace.take<float>(plan.transposed_size)),
      lengths_(workspace.take<Index>(capacity * plan.length_arrays)),
      numbers_(workspace.take<Index>(capacity)),
      sums_(workspace.take<double>(plan.meeting_size)),
      tallies_(workspace.take<Tally>(std::ssize(plan.request.targets))),
      tensors_(workspace.take<Tensor>(plan.tensor_count)),
      bound_weights_(workspace.take<Weight>(plan.weight_count)) {
  call_.scratch = workspace.take<float>(capacity * plan.scratch_size + plan.fixed_scratch_size);
  call_.state_stride = plan.state_size;
  call_.pulse = &pulse_;
  call_.row_numbers = numbers_;
  call_.training = plan.request.training;
  Tensor* tensor = tensors_;
  Weight* weight = bound_weights_;
  for (const Plan::Step& step : plan.steps) {
    const auto bind = [&](Index number, Index gradient) {
      *tensor++ = {at(plan.values[number].offset), at(gradient), lengths_of(plan.values[number])};
    };
    for (std::size_t i = 0; i < step.node->inputs.size(); ++i) {
      bind(step.node->inputs[i], step.input_gradients.empty() ? kNone : step.input_gradients[i]);
    }
    for (const Index output : step.outputs) bind(output, plan.values[output].gradient);
    for (const Index number : step.node->weights) {
      const WeightLayout& layout = plan.weights[number];
      *weight++ = {weights + layout.offset,
                   plan.request.backward && layout.trainable ? gradients_ + layout.offset : nullptr,
                   plan.transposed[number] == kNone ? nullptr : transposed_ + plan.transposed[number]};
    }
  }
}

void Pass::run(const Errand& errand, std::size_t stage, Range slice, Workers* workers, Watch& watch) {
  pulse_.watch = &watch;
  call_.workers = workers;
  call_.alone = errand.positions.size() == 1;
  if (stage == 0) {
    std::fill_n(tallies_, plan_.request.targets.size(), Tally{});
    for (const Index weight : plan_.untouched)
      zero(gradients_ + plan_.weights[weight].offset, plan_.weights[weight].size);
  }
  const Index chunks = slice.size() <= capacity_ ? 1 : divide_up(slice.size(), capacity_);
  const Index rows = chunks == 1 ? slice.size() : divide_up(slice.size(), chunks);
  for (Index first = slice.begin; first < slice.end; first += rows) {
    const Range chunk{first, std::min(slice.end, first + rows)};
    first_chunk_ = first == slice.begin;
    call_.rows = chunk.size();
    call_.first_row = first - errand.positions.begin;
    for (const Plan::Instruction instruction : plan_.stages[stage]) execute(errand, instruction, chunk);
  }
}

void Pass::execute(const Errand& errand, Plan::Instruction instruction, Range chunk) {
  using Instruction = Plan::Instruction;
  const Index rows = call_.rows;
  if (instruction.kind == Instruction::kLoad) {
    load(errand, chunk);
  } else if (instruction.kind == Instruction::kFinish) {
    for (std::size_t i = 0; i < errand.outputs.size(); ++i) {
      const Plan::Value& value = plan_.values[plan_.request.targets[i]];
      copy(errand.outputs[i] + chunk.begin * value.size, at(value.offset), rows * value.size);
    }
    for (std::size_t i = 0; i < errand.losses.size(); ++i) score(errand, i);
  } else if (instruction.kind == Instruction::kReturnGradients) {
    for (std::size_t i = 0; i < errand.input_gradients.size(); ++i) {
      const Plan::Value& value = plan_.values[i];
      float* to = errand.input_gradients[i] + chunk.begin * value.size;
      if (value.gradient == kNone) zero(to, rows * value.size);
      if (value.gradient != kNone) copy(to, at(value.gradient), rows * value.size);
      zero_tails(to, lengths_of(value), rows, value.shape);
    }
  } else if (errand.care != Errand::kOnlyChecking || instruction.step < plan_.checked_steps) {
    const Plan::Step& step = plan_.steps[instruction.step];
    aim_at(errand, step, chunk);
    if (instruction.kind == Instruction::kForward) {
      in_layer(*step.node, [&] { step.op->forward(call_); });
      if (call_.out[0].lengths != nullptr)
        zero_tails(call_.out[0].value, call_.out[0].lengths, rows, step.op->outputs[0]);
    } else if (instruction.kind == Instruction::kBackward) {
      backward(step);
    } else if (instruction.kind == Instruction::kSurveyForward) {
      step.op->survey_forward(call_);
    } else {
      step.op->survey_backward(call_);
    }
    pulse_.advance(step.work * static_cast<double>(rows) + 10000);
  }
}

void Pass::aim_at(const Errand& errand, const Plan::Step& step, Range chunk) {
  call_.in = {tensors_ + step.first_tensor, step.node->inputs.size()};
  call_.out = {call_.in.data() + call_.in.size(), step.outputs.size()};
  call_.weights = bound_weights_ + step.first_weight;
  call_.saved = at(step.saved);
  call_.state = step.state == kNone || errand.state == nullptr
                    ? nullptr
                    : errand.state + chunk.begin * plan_.state_size + step.state;
  call_.sums = step.meeting == kNone ? nullptr : sums_ + step.meeting;
  call_.totals = step.meeting == kNone ? nullptr : totals_ + 2 * step.meeting;
  call_.key = simd::subkey(errand.key, step.number);
  call_.accumulate = !(first_chunk_ && step.first_writer);
}

void Pass::backward(const Plan::Step& step) {
  for (const Index weight : step.transposes) {
    if (first_chunk_) plan_.weights.transpose(weight, weights_, transposed_ + plan_.transposed[weight], call_.workers);
  }
  const Tensor& output = call_.out[0];
  if (output.gradient != nullptr) zero_tails(output.gradient, output.lengths, call_.rows, step.op->outputs[0]);
  step.op->backward(call_);
  for (std::size_t i = 0; i < call_.in.size(); ++i) {
    const Plan::Value& input = plan_.values[step.node->inputs[i]];
    if (step.input_gradients[i] != input.gradient)
      add(at(input.gradient), call_.in[i].gradient, call_.rows * input.size);
  }
}

void Pass::require_finite(const float* values, Index row_size, const Data& data, const char* stem, std::size_t index,
                          std::size_t of) const {
  if (all_finite(values, call_.rows * row_size)) return;
  const float* bad =
      std::find_if(values, values + call_.rows * row_size, [](float value) { return !std::isfinite(value); });
  refuse(data.name(stem, index, of) + " has " +
         (std::isnan(*bad) ? "NaN" : "infinity, or a number too large for float32,") + " in row " +
         std::to_string(numbers_[(bad - values) / row_size]));
}

void Pass::load(const Errand& errand, Range chunk) {
  const Data& data = errand.data;
  const Index rows = chunk.size();
  if (errand.shuffle != nullptr) {
    errand.shuffle->fill(numbers_, chunk.begin, rows);
  } else {
    std::iota(numbers_, numbers_ + rows, chunk.begin);
  }
  for (Index row = 0; row < rows; ++row) {
    numbers_[row] = data.listed == nullptr ? data.first + numbers_[row] : data.listed[numbers_[row]];
    require(numbers_[row] >= 0 && numbers_[row] < data.array_rows, "rows holds a number that is no row of x");
  }
  if (plan_.length_arrays > 0) load_lengths(data);
  if (errand.shuffle != nullptr) {
    for (const ArrayView& y : data.y) y.prefetch(numbers_, rows);
  }
  for (std::size_t i = 0; i < data.x.size(); ++i) {
    const Plan::Value& value = plan_.values[i];
    float* x = at(value.offset);
    split(call_.workers, rows * value.size * kPassCost, rows, 1,
          [&](Range part) { data.x[i].read(numbers_ + part.begin, part.size(), x + part.begin * value.size); });
    zero_tails(x, lengths_of(value), rows, value.shape);
    if (errand.care != Errand::kTrusting) require_finite(x, value.size, data, "x", i, data.x.size());
    pulse_.advance(static_cast<double>(rows * value.size * kPassCost));
  }
}

void Pass::load_lengths(const Data& data) {
  for (Index row = 0; row < call_.rows; ++row) {
    const auto row_name = [&] { return "row " + std::to_string(numbers_[row]); };
    for (std::size_t i = 0; i < data.x.size(); ++i) {
      if (!data.ragged(i)) continue;
      const Index length = data.lengths[i][numbers_[row]], steps = plan_.values[i].shape[0];
      if (length < 1 || length > steps) {
        refuse(data.name("lengths", i, data.x.size()) + " has " + std::to_string(length) + " in " + row_name() +
               ", but a row has 1 to " + std::to_string(steps) + " steps");
      }
      lengths_of(plan_.values[i])[row] = length;
    }
    for (const Plan::Step& step : plan_.steps) {
      // Without an output length, this is only the check that the row is long enough.
      const Plan::Value& output = plan_.values[step.outputs[0]];
      const Tensor* inputs = tensors_ + step.first_tensor;
      if (output.lengths == kNone && inputs[0].lengths == nullptr) continue;
      Index length = inputs[0].length(row, std::numeric_limits<Index>::max());
      if (output.lengths != kNone) {
        length = std::numeric_limits<Index>::max();
        for (const Index input : step.op->timed_inputs) length = std::min(length, inputs[input].length(row, length));
      }
      const Index after = step.op->length_after(length);
      if (after < 1 || (output.lengths != kNone && after > output.shape[0])) {
        refuse("layer " + step.node->name + ": " + row_name() + " reaches it with " + std::to_string(length) +
               " steps, which are too few");
      }
      if (output.lengths != kNone) lengths_of(output)[row] = after;
    }
  }
}

// Returns null if all weights are 1. `valid_step` is the targets per time step, or 0 if lengths do not apply.
const float* Pass::load_weights(const Errand& errand, std::size_t target, Index valid_step) {
  const ArrayView& given = errand.data.weights[target];
  if (!given.present() && valid_step == 0) return nullptr;
  const Plan::Value& value = plan_.values[plan_.request.targets[target]];
  const Index size = errand.losses[target].target_size(), count = call_.rows * size;
  float *weights = at(plan_.y_weights), *y = at(plan_.y);
  if (given.present()) given.read(numbers_, call_.rows, weights);
  if (!given.present()) std::fill_n(weights, count, 1.0F);
  for (Index row = 0; valid_step > 0 && row < call_.rows; ++row) {
    const Index valid = lengths_of(value)[row] * valid_step;
    zero(weights + row * size + valid, size - valid);
  }
  map(y, count, [](simd::Vec weight, simd::Vec item) { return weight == 0 ? simd::Vec{} : item; }, weights, y);
  if (errand.care == Errand::kTrusting) return weights;
  require_finite(weights, size, errand.data, "sample_weight", target, errand.losses.size());
  if (const float* bad = std::find_if(weights, weights + count, [](float weight) { return weight < 0; });
      bad != weights + count) {
    refuse(errand.data.name("sample_weight", target, errand.losses.size()) + " has " + spelled(*bad) + " in row " +
           std::to_string(numbers_[(bad - weights) / size]) + ", but weights cannot be negative");
  }
  return weights;
}

void Pass::score(const Errand& errand, std::size_t target) {
  const Loss& loss = errand.losses[target];
  const Plan::Value& value = plan_.values[plan_.request.targets[target]];
  const Index rows = call_.rows, size = loss.target_size(), *lengths = lengths_of(value);
  const Index valid_step = lengths != nullptr && size % value.shape[0] == 0 ? size / value.shape[0] : 0;
  float* y = at(plan_.y);
  errand.data.y[target].read(numbers_, rows, y);
  const float* weights = load_weights(errand, target, valid_step);
  Tally& tally = tallies_[target];
  if (errand.care != Errand::kTrusting) {
    require_finite(y, size, errand.data, loss.is_given_gradient() ? "dy" : "y", target, errand.losses.size());
    if (const float* bad = loss.find_invalid(y, rows * size)) {
      refuse(errand.data.name("y", target, errand.losses.size()) + " has " + spelled(*bad) + " in row " +
             std::to_string(numbers_[(bad - y) / size]) + ", but this loss takes " + loss.valid_targets());
    }
    if (weights == nullptr) tally.mass += static_cast<double>(rows) * loss.mass(static_cast<double>(size), size);
    for (Index row = 0; weights != nullptr && row < rows; ++row) {
      const double sum = sum_of(size, [](simd::Vec weight) { return weight; }, weights + row * size);
      tally.mass += loss.mass(sum, valid_step > 0 ? lengths[row] * valid_step : size);
    }
  }
  if (errand.care == Errand::kOnlyChecking) return;
  float* seed = at(plan_.seeds[target]);
  tally.loss +=
      loss.evaluate(at(value.offset), y, weights, rows, errand.scales.empty() ? 1 : errand.scales[target], seed);
  if (value.gradient != kNone && value.gradient != plan_.seeds[target])
    add(at(value.gradient), seed, rows * value.size);
}

}  // namespace ranvier
