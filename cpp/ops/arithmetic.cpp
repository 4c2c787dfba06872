// Sums, differences, products and quotients, broadcast within a row.
#include "kernels/arrays.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

using simd::Vec;

// How one operand lies against the output: groups of axes, along which it either varies or is repeated.
class Broadcast {
 public:
  Broadcast(const Shape& operand, const Shape& output) : size(count_of(operand)), full_size_(count_of(output)) {
    Index stride = 1, full_stride = 1;
    for (Index back = 1; back <= std::ssize(output); ++back) {
      const Index count = output.end()[-back];
      const bool varies = back <= std::ssize(operand) && operand.end()[-back] == count;
      if (count == 1) continue;
      if (groups_.empty() || (groups_.back().stride != 0) != varies)
        groups_.push_back({1, full_stride, varies ? stride : 0});
      groups_.back().count *= count;
      full_stride *= count;
      if (varies) stride *= count;
    }
  }

  bool full() const { return size == full_size_; }

  // to = function(values, operand), where `to` and `values` have the output's shape.
  template <class Function>
  void combine(float* to, const float* values, const float* operand, Index rows, Function function) const {
    each_run(rows, [=](Index at, Index own, Index count, bool repeated) {
      if (repeated) {
        map(
            to + at, count, [=, other = simd::splat(operand[own])](Vec value) { return function(value, other); },
            values + at);
      } else {
        map(to + at, count, function, values + at, operand + own);
      }
    });
  }

  // Sums `values`, of the output's shape, down to the operand's.
  void reduce(float* to, const float* values, Index rows) const {
    zero(to, rows * size);
    each_run(rows, [=](Index at, Index own, Index count, bool repeated) {
      if (repeated) {
        to[own] += sum_of(count, [](Vec value) { return value; }, values + at);
      } else {
        add(to + own, values + at, count);
      }
    });
  }

  Index size;

 private:
  struct Group {
    Index count, full_stride, stride;
  };

  template <class Body>
  void each_run(Index rows, const Body& body) const {
    if (full()) {
      body(0, 0, rows * size, false);
      return;
    }
    for (Index row = 0; row < rows; ++row) descend(groups_.size() - 1, row * full_size_, row * size, body);
  }

  template <class Body>
  void descend(std::size_t level, Index at, Index own, const Body& body) const {
    const Group& group = groups_[level];
    if (level == 0) {
      body(at, own, group.count, group.stride == 0);
      return;
    }
    for (Index i = 0; i < group.count; ++i)
      descend(level - 1, at + i * group.full_stride, own + i * group.stride, body);
  }

  Index full_size_;
  std::vector<Group> groups_;  // the innermost first
};

class Arithmetic final : public Op {
 public:
  Arithmetic(char sign, const Shapes& inputs) : sign_(sign) {
    require(inputs.size() >= 2 && inputs.size() <= kMostOperands, "it takes 2 to 1000 inputs");
    Shape shape;
    for (const Shape& input : inputs) {
      if (input.size() > shape.size()) shape.insert(shape.begin(), input.size() - shape.size(), 1);
      for (Index back = 1; back <= std::ssize(input); ++back) {
        const Index size = input.end()[-back];
        Index& joint = shape.end()[-back];
        require(size == joint || size == 1 || joint == 1, "the sizes must be equal, or 1");
        joint = std::max(joint, size);
      }
    }
    for (const Shape& input : inputs) {
      if (input.size() == shape.size() && input[0] == shape[0]) timed_inputs.push_back(std::ssize(operands_));
      operands_.emplace_back(input, shape);
    }
    outputs = {shape};
    size_ = count_of(shape);
    const bool all_full = std::all_of(operands_.begin(), operands_.end(), [](const Broadcast& b) { return b.full(); });
    scratch_size = all_full ? 0 : size_;
    streams = true;
  }

  void forward(const Call& call) const override {
    float* y = call.out[0].value;
    const float* so_far = call.in[0].value;
    if (!operands_[0].full()) {
      operands_[0].combine(y, y, so_far, call.rows, [](Vec, Vec a) { return a; });
      so_far = y;
    }
    for (std::size_t i = 1; i < operands_.size(); ++i, so_far = y) apply(call, sign_, y, so_far, i);
  }

  void backward(const Call& call) const override {
    const Index size = call.rows * size_;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (call.in[i].gradient == nullptr) continue;
      float* to = operands_[i].full() ? call.in[i].gradient : call.scratch;
      const float* dy = call.out[0].gradient;
      if (sign_ == '+' || (sign_ == '-' && i == 0)) {
        copy(to, dy, size);
      } else if (sign_ == '-') {
        map(to, size, [](Vec d) { return -d; }, dy);
      } else if (sign_ == '/' && i > 0) {
        map(to, size, [](Vec d, Vec y) { return -d * y; }, dy, call.out[0].value);
        apply(call, '/', to, to, i);
      } else {  // dy times, or divided by, all the others
        for (std::size_t other = 0; other < operands_.size(); ++other) {
          if (other != i) apply(call, sign_, to, std::exchange(dy, to), other);
        }
      }
      zero_tails(to, call.out[0].lengths, call.rows, outputs[0]);  // 0 / 0 lies there
      if (!operands_[i].full()) operands_[i].reduce(call.in[i].gradient, to, call.rows);
    }
  }

 private:
  static constexpr std::size_t kMostOperands = 1000;

  void apply(const Call& call, char sign, float* to, const float* values, std::size_t operand) const {
    const auto with = [&](auto function) {
      operands_[operand].combine(to, values, call.in[operand].value, call.rows, function);
    };
    if (sign == '+') with([](Vec a, Vec b) { return a + b; });
    if (sign == '-') with([](Vec a, Vec b) { return a - b; });
    if (sign == '*') with([](Vec a, Vec b) { return a * b; });
    if (sign == '/') with([](Vec a, Vec b) { return a / b; });
  }

  char sign_;
  Index size_ = 0;
  std::vector<Broadcast> operands_;
};

}  // namespace

OpPointer make_arithmetic(const Settings& settings, const Shapes& inputs) {
  const std::string& sign = settings.get<std::string>("sign");
  require(sign == "+" || sign == "-" || sign == "*" || sign == "/", "there is no such sign");
  return std::make_unique<Arithmetic>(sign[0], inputs);
}

}  // namespace ranvier
