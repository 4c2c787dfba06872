#include "kernels/arrays.hpp"
#include "ops/makers.hpp"
#include "simd/random.hpp"

namespace ranvier {
namespace {

// The mask is a function of the step, the row and the position, so backward makes it again and nothing is stored.
class Dropout final : public Op {
 public:
  Dropout(double rate, const Shape& input)
      : threshold_(static_cast<std::uint32_t>(rate * 0x1p32)),
        scale_(static_cast<float>(1 / (1 - rate))),
        size_(count_of(input)) {
    outputs = {input};
    timed_inputs = {0};
    streams = true;
  }

  void forward(const Call& call) const override { mask(call, call.out[0].value, call.in[0].value); }
  void backward(const Call& call) const override { mask(call, call.in[0].gradient, call.out[0].gradient); }

 private:
  void mask(const Call& call, float* to, const float* from) const {
    if (!call.training) {
      copy(to, from, call.rows * size_);
      return;
    }
    const auto lanes = std::bit_cast<simd::Bits>(simd::lane_numbers());
    for (Index row = 0; row < call.rows; ++row, to += size_, from += size_) {
      const std::uint64_t key = simd::subkey(call.key, call.first_row + row);
      simd::each_vector(size_, [=, threshold = threshold_, scale = scale_](Index at, auto count) {
        const simd::Bits bits = simd::random_bits(key, lanes + static_cast<std::uint32_t>(at));
        simd::store(to + at, bits >= threshold ? simd::load(from + at, count) * scale : simd::Vec{}, count);
      });
    }
  }

  std::uint32_t threshold_;
  float scale_;
  Index size_;
};

}  // namespace

OpPointer make_dropout(const Settings& settings, const Shapes& inputs) {
  const double rate = settings.get<double>("rate");
  require(rate >= 0 && rate < 1, "the rate is out of range");
  return std::make_unique<Dropout>(rate, only(inputs));
}

}  // namespace ranvier
