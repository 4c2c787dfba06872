// A causal network run on one time step. The streams' state is the caller's: `state_size` floats each, zeros at first.
#pragma once

#include "engine/network.hpp"

namespace ranvier {

class Stepper {
 public:
  // `shapes` are inputs that the network takes, and `timed` says which are signals. Refuses a layer that cannot stream.
  Stepper(const Network& network, const Shapes& shapes, const std::vector<bool>& timed);

  Index state_size() const { return plan_->state_size; }
  // Of one stream's sample and output: without the time axis.
  const Shapes& input_shapes() const { return input_shapes_; }
  const Shapes& output_shapes() const { return output_shapes_; }

  // Each row of the data is one stream. A bad sample changes no state.
  void step(const Data& data, float* state, std::span<float* const> outputs) const;

 private:
  const Network& network_;
  PlanPointer plan_;
  Shapes input_shapes_, output_shapes_;
  bool may_refuse_late_;
};

}  // namespace ranvier
