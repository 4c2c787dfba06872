// A graph with its weights: prediction, evaluation and single updates. Any thread may call it.
#pragma once

#include "engine/batch.hpp"
#include "train/optimizer.hpp"

namespace ranvier {

// Python sees it as FloatingPointError.
class Diverged final : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using PlanPointer = std::shared_ptr<const Plan>;

// Data with the shapes of its inputs' rows.
struct Source {
  Data data;
  Shapes shapes;
};

// A stretch of the trainable weights to update.
struct Segment {
  Range range;
  bool is_bias;
};

class Network {
 public:
  // In `inputs`, -1 stands for a time axis of any length.
  Network(Shapes inputs, std::vector<Node> nodes, std::vector<WeightLayout> layouts, std::vector<Index> outputs,
          std::uint64_t seed);

  const Shapes& inputs() const { return inputs_; }
  const std::vector<Index>& outputs() const { return outputs_; }
  const std::vector<Node>& nodes() const { return nodes_; }

  // The last few plans are kept.
  PlanPointer plan(Request request) const;
  // Fills in the request's inputs from the source.
  PlanPointer plan(const Source& source, Request request) const;

  // `outputs` has room for each of the plan's targets.
  void predict(const Plan& plan, const Data& data, std::span<float* const> outputs, Supervisor* supervisor) const;

  // The mean of each loss, and its divisor; `values` is the block of weights to use.
  std::vector<Tally> score(const Source& source, std::span<const Objective> objectives, const float* values,
                           Errand::Care care, Supervisor* supervisor) const;
  double evaluate(const Source& source, std::span<const Objective> objectives, const float* values,
                  Supervisor* supervisor) const;

  // Block 0 is the weights, 1 and 2 the optimizer's slots. Arrays are plain and in C order.
  void read(Index block, const std::map<Index, float*>& arrays);
  void write(Index block, const std::map<Index, const float*>& arrays);
  void reset_optimizer();
  void apply(const std::map<Index, const float*>& gradients, const Optimizer& optimizer, double rate);

  // One optimizer step. Returns false if the gradient or a weight was not finite; the weights stay finite.
  bool update(Team& team, const Optimizer& optimizer, Optimizer::Step step, Blocks blocks,
              std::span<const Segment> segments);
  Blocks blocks_for(const Optimizer& optimizer);

  // The key of the next epoch's or training pass's random bits.
  std::uint64_t draw() { return simd::subkey(seed_, draws++); }

  Weights weights;
  std::atomic<Index> steps{0}, draws{0};
  // These count changes, so that a pullback can tell if its weights are gone.
  std::atomic<Index> weights_version{0}, statistics_version{0};

 private:
  float* block_for(Index block, Index weight);

  Shapes inputs_;
  std::vector<Node> nodes_;
  std::vector<Index> outputs_;
  std::uint64_t seed_;
  mutable std::mutex plans_mutex_;
  mutable std::vector<PlanPointer> plans_;  // the last used first
};

std::vector<Index> values_of(std::span<const Objective> objectives);
std::vector<Loss> losses_for(const Plan& plan, const Data& data, std::span<const Objective> objectives);

}  // namespace ranvier
