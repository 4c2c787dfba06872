#include "engine/trainer.hpp"

#include <cmath>

namespace ranvier {

Trainer::Trainer(Network& network, const Source& source, const Source* validation, std::vector<Objective> objectives,
                 const Optimizer& optimizer, Options options, Supervisor* supervisor)
    : network_(network),
      source_(source),
      validation_(validation),
      objectives_(std::move(objectives)),
      optimizer_(optimizer),
      options_(options),
      plan_(network.plan(source,
                         {.targets = values_of(objectives_), .scored = true, .training = true, .backward = true})),
      losses_(losses_for(*plan_, source.data, objectives_)),
      scales_(losses_.size()) {
  const Weights& weights = network.weights;
  require(options.batch_size > 0 && source.data.count < (Index{1} << 52),
          "the batch size or the row count is out of range");
  options_.batch_size = std::clamp<Index>(source.data.count, 1, options.batch_size);
  const auto copies = static_cast<double>(3 + optimizer.slot_count() + (options.average > 0 ? 1 : 0));
  require_memory(copies * static_cast<double>(weights.size()) * sizeof(float),
                 "the weights, their gradients and the optimizer's state");
  batch_ = std::make_unique<Batch>(*plan_, weights.values(), options_.batch_size);
  for (const Tally& tally : network.score(source, objectives_, weights.values(), Errand::kOnlyChecking, supervisor)) {
    row_masses_.push_back(tally.mass / static_cast<double>(source.data.count));
  }
  if (validation != nullptr)
    network.score(*validation, objectives_, weights.values(), Errand::kOnlyChecking, supervisor);
  batch_->clear_gradients();
  if (options.average > 0) average_ = Buffer::zeros(weights.size(), "the averaged weights");
}

double Trainer::epoch(std::span<const double> rates, Supervisor* supervisor) {
  const Index rows = source_.data.count, steps = divide_up(rows, options_.batch_size);
  require(rates.size() == 1 || std::ssize(rates) == steps, "an epoch takes one learning rate, or one per step");
  const std::uint64_t key = network_.draw();
  const Shuffle shuffle(rows, simd::subkey(key, 0));
  Blocks blocks = network_.blocks_for(optimizer_);
  blocks.average = average_.floats();
  ++epochs_;
  double total = 0;
  Team::form(batch_->threads(), 3 * plan_->work * static_cast<double>(rows), supervisor, [&](Team& team) {
    for (Index at = 0; at < steps; team.steps_done = ++at) {
      const Range positions{at * options_.batch_size, std::min(rows, (at + 1) * options_.batch_size)};
      const Errand errand{.data = source_.data,
                          .positions = positions,
                          .shuffle = options_.shuffle ? &shuffle : nullptr,
                          .key = simd::subkey(key, 1 + at),
                          .losses = losses_,
                          .scales = scales_,
                          .care = Errand::kTrusting};
      total += step(team, errand, rates[rates.size() == 1 ? 0 : at], blocks);
    }
  });
  return total / static_cast<double>(rows);
}

// Returns the batch's loss times its rows.
double Trainer::step(Team& team, Errand errand, double rate, Blocks blocks) {
  for (std::size_t i = 0; i < scales_.size(); ++i) {
    scales_[i] = static_cast<float>(1 / (row_masses_[i] * static_cast<double>(errand.positions.size())));
  }
  batch_->run(team, errand);
  double loss = 0;
  for (std::size_t i = 0; i < scales_.size(); ++i) loss += batch_->tally(i).loss / row_masses_[i];

  Optimizer::Step numbers = optimizer_.step(rate, network_.steps + 1);
  if (blocks.average != nullptr) {
    numbers.average_share = static_cast<float>((1 - options_.average) /
                                               (1 - std::pow(options_.average, static_cast<double>(updates_ + 1))));
  }
  const Weights& weights = network_.weights;
  const Segment segments[] = {{{0, weights.matrices_size()}, false},
                              {{weights.matrices_size(), weights.trainable_size()}, true}};
  blocks.gradients = batch_->gradients();
  const auto lock = weights.writing();
  if (!std::isfinite(loss) || !network_.update(team, optimizer_, numbers, blocks, segments)) {
    throw Diverged("training diverged in epoch " + std::to_string(epochs_) + ", at step " +
                   std::to_string(team.steps_done + 1) + ": the " + (std::isfinite(loss) ? "update" : "loss") +
                   " is not finite. The model keeps its last finite weights. Lower the learning rate, set clip_norm, "
                   "or scale x and y");
  }
  ++updates_;
  batch_->commit_statistics(weights.values());
  return loss;
}

const float* Trainer::candidate() {
  const Weights& weights = network_.weights;
  if (average_.data() == nullptr || updates_ == 0) return weights.values();
  std::copy(weights.values() + weights.trainable_size(), weights.values() + weights.size(),
            average_.floats() + weights.trainable_size());
  return average_.floats();
}

double Trainer::validate(Supervisor* supervisor) {
  require(validation_ != nullptr, "there is no validation data");
  return network_.evaluate(*validation_, objectives_, candidate(), supervisor);
}

void Trainer::keep() {
  if (best_.data() == nullptr) best_ = Buffer::zeros(network_.weights.size(), "the best weights");
  std::copy_n(candidate(), network_.weights.size(), best_.floats());
}

void Trainer::finish() {
  const Weights& weights = network_.weights;
  const float* chosen = best_.data() != nullptr ? best_.floats() : candidate();
  if (chosen == weights.values()) return;
  const auto lock = weights.writing();
  std::copy_n(chosen, weights.size(), weights.values());
  ++network_.weights_version;
}

}  // namespace ranvier
