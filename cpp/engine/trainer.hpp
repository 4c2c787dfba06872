// One call of fit: whole epochs without leaving the core, and without allocating.
#pragma once

#include "engine/network.hpp"

namespace ranvier {

class Trainer {
 public:
  struct Options {
    Index batch_size;
    bool shuffle;
    double average;  // the decay per step of the weights' moving average; 0 for none
  };

  // Checks all the data, so that bad data changes no weight. The sources must outlive the trainer.
  Trainer(Network& network, const Source& source, const Source* validation, std::vector<Objective> objectives,
          const Optimizer& optimizer, Options options, Supervisor* supervisor);

  // `rates` has one entry, or one per step. Returns the mean loss.
  double epoch(std::span<const double> rates, Supervisor* supervisor);
  double validate(Supervisor* supervisor);
  void keep();
  void finish();

 private:
  double step(Team& team, Errand errand, double rate, Blocks blocks);
  // The weights that count: the averaged ones, if there are any yet.
  const float* candidate();

  Network& network_;
  const Source& source_;
  const Source* validation_;
  std::vector<Objective> objectives_;
  Optimizer optimizer_;
  Options options_;
  PlanPointer plan_;
  std::vector<Loss> losses_;
  std::vector<double> row_masses_;  // by loss: the mean over all rows
  std::vector<float> scales_;
  std::unique_ptr<Batch> batch_;
  Buffer average_, best_;
  Index epochs_ = 0, updates_ = 0;
};

}  // namespace ranvier
