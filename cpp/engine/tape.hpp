// One vjp. It keeps no values: going back runs forward again a few rows at a time, with the same random bits.
// That costs a third more arithmetic, but stays in cache and takes no memory per row.
#pragma once

#include "engine/network.hpp"

namespace ranvier {

class Tape {
 public:
  Tape(Network& network, bool training) : network_(network), training_(training) {}

  PlanPointer forward_plan(const Source& source) const;
  void forward(const Source& source, std::span<float* const> outputs, Supervisor* supervisor);

  // The source's y holds the outputs' gradients. `gradients` has a plain array for each trainable weight.
  void backward(const Source& source, std::span<float* const> input_gradients, const std::map<Index, float*>& gradients,
                Supervisor* supervisor) const;

  const Network& network() const { return network_; }

 private:
  Network& network_;
  bool training_;
  std::uint64_t key_ = 0;
  Index weights_version_ = -1, statistics_version_ = -1;
};

}  // namespace ranvier
