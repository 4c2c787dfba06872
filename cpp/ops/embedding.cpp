#include <cmath>

#include "kernels/arrays.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

class Embedding final : public Op {
 public:
  Embedding(const Settings& settings, const Shape& input)
      : entries_(settings.whole("entries")), units_(settings.whole("units")), positions_(count_of(input)) {
    outputs = {input};
    outputs[0].push_back(units_);
    weights = {{"table", {entries_, units_}, Role::kTable}};
    timed_inputs = {0};
    streams = checks_values = true;
  }

  void forward(const Call& call) const override {
    for (Index at = 0; at < call.rows * positions_; ++at) {
      copy(call.out[0].value + at * units_, call.weights[0].value + entry(call, at) * units_, units_);
    }
  }

  void backward(const Call& call) const override {
    if (call.in[0].gradient != nullptr) zero(call.in[0].gradient, call.rows * positions_);
    float* table = call.weights[0].gradient;
    if (table == nullptr) return;
    if (!call.accumulate) zero(table, entries_ * units_);
    for (Index at = 0; at < call.rows * positions_; ++at) {
      add(table + entry(call, at) * units_, call.out[0].gradient + at * units_, units_);
    }
  }

 private:
  Index entry(const Call& call, Index at) const {
    const double value = call.in[0].value[at];
    if (value >= 0 && value < static_cast<double>(entries_) &&
        value == static_cast<double>(static_cast<Index>(value))) {
      return static_cast<Index>(value);
    }
    refuse("row " + std::to_string(call.row_numbers[at / positions_]) + " gives it " + spelled(value) +
           ", but it takes whole numbers from 0 to " + std::to_string(entries_ - 1));
  }

  Index entries_, units_, positions_;
};

}  // namespace

OpPointer make_embedding(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<Embedding>(settings, only(inputs));
}

}  // namespace ranvier
