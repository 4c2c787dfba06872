// Pooling over windows of time, or over all of it.
#include <optional>

#include "kernels/arrays.hpp"
#include "ops/makers.hpp"
#include "ops/window.hpp"

namespace ranvier {
namespace {

using simd::Vec;

// One window: `steps` steps of `width` channels, pooled to one.
struct Patch {
  const float* x;
  float* y;
  Index steps, width;
  float share;  // 1 / the number of steps that count
};

// Each rule's backward calls put(offset, lanes, gradient) once for every vector of the patch.
struct Largest {
  RANVIER_INLINE void forward(const Patch& patch) const {
    simd::each_vector(patch.width, [=](Index c, auto lanes) {
      Vec best = simd::load(patch.x + c, lanes);
      for (Index t = 1; t < patch.steps; ++t) best = simd::max(best, simd::load(patch.x + t * patch.width + c, lanes));
      simd::store(patch.y + c, best, lanes);
    });
  }

  template <class Put>
  RANVIER_INLINE void backward(const Patch& patch, const float* dy, Put put) const {
    simd::each_vector(patch.width, [=](Index c, auto lanes) {
      const Vec best = simd::load(patch.y + c, lanes);
      Vec unclaimed = simd::load(dy + c, lanes);  // the first of equal values takes it all
      for (Index at = c; at < patch.steps * patch.width; at += patch.width) {
        const auto wins = simd::load(patch.x + at, lanes) == best;
        put(at, lanes, wins ? unclaimed : Vec{});
        unclaimed = wins ? Vec{} : unclaimed;
      }
    });
  }
};

// The sum over a patch's steps of term(x), for one vector of channels, in blocks so that a long sum keeps its digits.
template <class Term>
RANVIER_INLINE Vec sum_steps(const Patch& patch, Index c, auto lanes, Term term) {
  constexpr Index kBlock = 64;
  Vec total{};
  for (Index first = 0; first < patch.steps; first += kBlock) {
    Vec block{};
    const Index end = std::min(patch.steps, first + kBlock);
    for (Index t = first; t < end; ++t) block += term(simd::load(patch.x + t * patch.width + c, lanes));
    total += block;
  }
  return total;
}

struct Mean {
  RANVIER_INLINE void forward(const Patch& patch) const {
    if (patch.steps >= kNearRows) {  // a long patch leaves the near cache, so it is read once, in blocks
      zero(patch.y, patch.width);
      add_column_sums(patch.y, patch.x, patch.width, patch.steps, patch.width);
      map(patch.y, patch.width, [share = patch.share](Vec sum) { return sum * share; }, patch.y);
      return;
    }
    simd::each_vector(patch.width, [=](Index c, auto lanes) {
      simd::store(patch.y + c, sum_steps(patch, c, lanes, [](Vec x) { return x; }) * patch.share, lanes);
    });
  }

  template <class Put>
  RANVIER_INLINE void backward(const Patch& patch, const float* dy, Put put) const {
    for (Index at = 0; at < patch.steps * patch.width; at += patch.width) {
      simd::each_vector(patch.width,
                        [=](Index c, auto lanes) { put(at + c, lanes, simd::load(dy + c, lanes) * patch.share); });
    }
  }
};

struct Deviation {
  float epsilon;

  // Measured from the first step, so that a constant channel has exactly its own mean.
  static RANVIER_INLINE Vec mean_of(const Patch& patch, Index c, auto lanes) {
    const Vec first = simd::load(patch.x + c, lanes);
    return first + sum_steps(patch, c, lanes, [=](Vec x) { return x - first; }) * patch.share;
  }

  void forward(const Patch& patch) const {
    simd::each_vector(patch.width, [&](Index c, auto lanes) {
      const Vec mean = mean_of(patch, c, lanes);
      const Vec variance = sum_steps(patch, c, lanes, [=](Vec x) { return (x - mean) * (x - mean); }) * patch.share;
      simd::store(patch.y + c, simd::sqrt(variance + epsilon), lanes);
    });
  }

  template <class Put>
  void backward(const Patch& patch, const float* dy, Put put) const {
    simd::each_vector(patch.width, [=](Index c, auto lanes) {
      const Vec mean = mean_of(patch, c, lanes);
      const Vec gain = simd::load(dy + c, lanes) * patch.share / simd::load(patch.y + c, lanes);
      for (Index at = c; at < patch.steps * patch.width; at += patch.width) {
        put(at, lanes, (simd::load(patch.x + at, lanes) - mean) * gain);
      }
    });
  }
};

template <class Rule>
class Pool final : public Op {
 public:
  // Without a window, the whole row is one.
  Pool(const Shapes& inputs, Rule rule, const std::optional<Window>& window = {}, bool count_padding = false)
      : rule_(rule),
        window_(window),
        count_padding_(count_padding),
        steps_(sequence(only(inputs))[0]),
        width_(inputs[0][1]),
        out_steps_(window ? window->checked_count(steps_) : 1) {
    outputs = {window ? Shape{out_steps_, width_} : Shape{width_}};
    if (!window) return;
    require(window->every_window_meets_the_row(), "the padding must be less than a window");
    timed_inputs = {0};
    work =
        static_cast<double>(out_steps_) * static_cast<double>(std::min(window->size, steps_) * round_up(width_, kLine));
  }

  Index length_after(Index length) const override { return window_ ? window_->count(length) : 1; }

  void forward(const Call& call) const override {
    each_patch(
        call, [rule = rule_](const Patch& patch, Index, Index) __attribute__((always_inline)) { rule.forward(patch); });
  }

  void backward(const Call& call) const override {
    float* dx = call.in[0].gradient;
    const float* dy = call.out[0].gradient;
    const auto run = [&](auto overlaps) {
      each_patch(call, [=, rule = rule_](const Patch& patch, Index from, Index to) __attribute__((always_inline)) {
        rule.backward(patch, dy + to, [=](Index at, auto lanes, Vec gradient) {
          simd::store(dx + from + at, overlaps ? simd::load(dx + from + at, lanes) + gradient : gradient, lanes);
        });
      });
    };
    const bool tiles = !window_ || (window_->size == window_->stride && call.in[0].lengths == nullptr &&
                                    out_steps_ * window_->size - window_->lead(steps_) >= steps_);
    if (tiles) {
      run(std::false_type{});
    } else {
      zero(dx, call.rows * steps_ * width_);
      run(std::true_type{});
    }
  }

 private:
  // Calls body(patch, its offset in the input, its offset in the output).
  template <class Body>
  RANVIER_INLINE void each_patch(const Call& call, Body body) const {
    const Index width = width_;
    const float* x = call.in[0].value;
    float* y = call.out[0].value;
    for (Index row = 0; row < call.rows; ++row) {
      const Index length = call.in[0].length(row, steps_), count = length_after(length);
      const Index size = window_ ? window_->size : length, stride = window_ ? window_->stride : 0;
      const float share = 1 / static_cast<float>(size);
      Index start = window_ ? -window_->lead(length) : 0;
      for (Index at = 0; at < count; ++at, start += stride) {
        const Index begin = std::max<Index>(start, 0), steps = std::min(start + size, length) - begin;
        const Index from = (row * steps_ + begin) * width, to = (row * out_steps_ + at) * width;
        body({x + from, y + to, steps, width, steps == size || count_padding_ ? share : 1 / static_cast<float>(steps)},
             from, to);
      }
    }
  }

  Rule rule_;
  std::optional<Window> window_;
  bool count_padding_;
  Index steps_, width_, out_steps_;
};

Window window_of(const Settings& settings) { return {settings, settings.whole("pool_size"), 1}; }

}  // namespace

OpPointer make_max_pool(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<Pool<Largest>>(inputs, Largest{}, window_of(settings));
}

OpPointer make_average_pool(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<Pool<Mean>>(inputs, Mean{}, window_of(settings), settings.flag("count_padding"));
}

OpPointer make_global_max_pool(const Settings& /*settings*/, const Shapes& inputs) {
  return std::make_unique<Pool<Largest>>(inputs, Largest{});
}

OpPointer make_global_average_pool(const Settings& /*settings*/, const Shapes& inputs) {
  return std::make_unique<Pool<Mean>>(inputs, Mean{});
}

OpPointer make_global_std_pool(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<Pool<Deviation>>(inputs, Deviation{settings.number("epsilon")});
}

}  // namespace ranvier
