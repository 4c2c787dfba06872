// One slice's way through a plan: its memory, and the running of instructions on a few rows at a time.
#pragma once

#include "engine/data.hpp"
#include "engine/plan.hpp"
#include "train/loss.hpp"
#include "train/shuffle.hpp"

namespace ranvier {

// What to do with some of the data's rows. Spans are empty or have an entry per target, or per input.
struct Errand {
  const Data& data;
  Range positions;  // among the rows in use
  const Shuffle* shuffle = nullptr;
  std::uint64_t key = 0;  // of this step's random bits
  std::span<float* const> outputs{}, input_gradients{};
  std::span<const Loss> losses{};
  std::span<const float> scales{};  // of the losses' gradients; if empty, 1
  float* state = nullptr;           // of streams
  enum Care : std::uint8_t { kTrusting, kChecking, kOnlyChecking } care = kChecking;
};

// By target: Σ weight · loss, and when checking, the divisor of its mean.
struct Tally {
  double loss, mass;
};

class alignas(64) Pass {
 public:
  static double bytes_for(const Plan& plan, Index capacity);
  // `totals` is where the sums of all slices will be after a meeting.
  Pass(const Plan& plan, const float* weights, Index capacity, const double* totals, Workspace& workspace);

  // Runs one stage on a slice of the errand's positions. With several stages, the slice must fit the capacity.
  void run(const Errand& errand, std::size_t stage, Range slice, Workers* workers, Watch& watch);

  float* gradients() const { return gradients_; }
  const double* sums() const { return sums_; }
  const Tally& tally(std::size_t target) const { return tallies_[target]; }

 private:
  float* at(Index offset) const { return offset == kNone ? nullptr : memory_ + offset * capacity_; }
  Index* lengths_of(const Plan::Value& value) const {
    return value.lengths == kNone ? nullptr : lengths_ + value.lengths * capacity_;
  }

  void execute(const Errand& errand, Plan::Instruction instruction, Range chunk);
  void aim_at(const Errand& errand, const Plan::Step& step, Range chunk);
  void load(const Errand& errand, Range chunk);
  void load_lengths(const Data& data);
  void score(const Errand& errand, std::size_t target);
  const float* load_weights(const Errand& errand, std::size_t target, Index valid_step);
  void backward(const Plan::Step& step);
  void require_finite(const float* values, Index row_size, const Data& data, const char* stem, std::size_t index,
                      std::size_t of) const;

  const Plan& plan_;
  const float* weights_;
  const double* totals_;
  Index capacity_;
  float *memory_, *gradients_, *transposed_;
  Index *lengths_, *numbers_;
  double* sums_;
  Tally* tallies_;
  Tensor* tensors_;
  Weight* bound_weights_;
  Pulse pulse_;
  Call call_{};
  bool first_chunk_ = true;
};

}  // namespace ranvier
