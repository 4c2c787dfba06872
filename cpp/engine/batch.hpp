// A batch cut into slices of rows. Each slice goes through the whole plan on one thread, into gradients of its own.
//
// A rule fixes the cut from the plan, the rows and the thread setting, and with it every rounding.
// Where one slice is best, its large operations share their work among the threads instead.
#pragma once

#include "engine/pass.hpp"
#include "engine/team.hpp"

namespace ranvier {

class Batch {
 public:
  // For errands of up to `rows` rows, with these values of the weights.
  Batch(const Plan& plan, const float* weights, Index rows);

  // How many threads it can keep busy.
  Index threads() const { return cut_.threads; }

  void run(Team& team, const Errand& errand);
  // Forms a team for this one errand.
  void run(const Errand& errand, Supervisor* supervisor);

  // What the last errand left.
  Tally tally(std::size_t target) const;
  std::span<float* const> gradients() const { return {gradients_, static_cast<std::size_t>(used_)}; }
  void commit_statistics(float* weights) const;

  // The operations never write the padding of a gradient block, which an update needs to be zero.
  void clear_gradients();

 private:
  struct Cut {
    Index threads, slices, capacity;
  };
  static Cut cut(const Plan& plan, Index rows);

  const Plan& plan_;
  Cut cut_;
  Workspace workspace_;
  double* totals_;
  float** gradients_;
  Pass* passes_;
  Index used_ = 0;
};

}  // namespace ranvier
