#include "kernels/arrays.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

class Slice final : public Op {
 public:
  Slice(const Settings& settings, const Shape& input)
      : single_(settings.holds<double>("at")),
        axis_(settings.axis(input)),
        start_(settings.whole(single_ ? "at" : "start", -kMaxSetting)),
        stop_(settings.whole("stop", -kMaxSetting)),
        size_(input[axis_]),
        step_(std::min(settings.whole("step"), size_)),
        outer_(count_of(std::span(input).first(axis_))),
        inner_(count_of(std::span(input).subspan(axis_ + 1))),
        count_(picked(size_).size()) {
    if (count_ < 1) refuse("it picks nothing from an axis of size " + std::to_string(size_));
    Shape shape = input;
    shape[axis_] = count_;
    if (single_ && shape.size() > 1) shape.erase(shape.begin() + axis_);
    outputs = {shape};
    if (axis_ > 0 || !single_) timed_inputs = {0};
    streams = axis_ > 0 || (single_ && start_ == -1);
  }

  Index length_after(Index length) const override { return axis_ == 0 ? picked(length).size() : length; }

  void forward(const Call& call) const override {
    each_run(call,
             [&](Index from, Index to, Index size) { copy(call.out[0].value + to, call.in[0].value + from, size); });
  }

  void backward(const Call& call) const override {
    zero(call.in[0].gradient, call.rows * outer_ * size_ * inner_);
    each_run(call, [&](Index from, Index to, Index size) {
      copy(call.in[0].gradient + from, call.out[0].gradient + to, size);
    });
  }

 private:
  // The first position, and as its size how many are taken, from an axis of this size.
  Range picked(Index size) const {
    const auto position = [=](Index given) { return given < 0 ? given + size : given; };
    if (single_) return {position(start_), position(start_) + (start_ >= -size && start_ < size ? 1 : 0)};
    const Index first = std::clamp<Index>(position(start_), 0, size), end = std::clamp(position(stop_), first, size);
    return {first, first + divide_up(end - first, step_)};
  }

  // Calls body(offset in the input, offset in the output, floats).
  template <class Body>
  void each_run(const Call& call, const Body& body) const {
    const bool ragged = axis_ == 0 && call.in[0].lengths != nullptr;
    Range taken = picked(size_);
    for (Index block = 0; block < call.rows * outer_; ++block) {
      if (ragged) taken = picked(call.in[0].lengths[block]);
      const Index from = (block * size_ + taken.begin) * inner_, to = block * count_ * inner_;
      const Index run = step_ == 1 ? taken.size() : 1;
      for (Index i = 0; i < taken.size(); i += run) body(from + i * step_ * inner_, to + i * inner_, run * inner_);
    }
  }

  bool single_;
  Index axis_, start_, stop_, size_, step_, outer_, inner_, count_;
};

}  // namespace

OpPointer make_slice(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<Slice>(settings, only(inputs));
}

}  // namespace ranvier
