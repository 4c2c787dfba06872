// With channels last, a convolution is a matrix product whose left rows are overlapping windows of the input.
#include <numeric>

#include "ops/linear.hpp"
#include "ops/makers.hpp"
#include "ops/window.hpp"

namespace ranvier {
namespace {

// Copies steps [first, first + count) of a row of `length` steps, with zeros for those outside it.
void copy_padded(float* to, const float* row, Index length, Index width, Index first, Index count) {
  const Index begin = std::clamp<Index>(-first, 0, count), end = std::clamp<Index>(length - first, begin, count);
  zero(to, begin * width);
  if (end > begin) copy(to + begin * width, row + (first + begin) * width, (end - begin) * width);
  zero(to + end * width, (count - end) * width);
}

class Convolution final : public Linear {
 public:
  Convolution(const Shape& input, const Window& window, Index filters, bool bias)
      : Linear({window.size, input[1], filters}, bias),
        window_(window),
        steps_(input[0]),
        channels_(input[1]),
        out_steps_(window.checked_count(steps_)),
        group_(std::max<Index>(1, kGradientDepth / out_steps_)),
        margin_(window.reach / window.stride + 1) {
    outputs = {{out_steps_, width_}};
    timed_inputs = {0};
    streams = window.causal();
    state_size = 1 + times(window.reach - 1, channels_);
    scratch_size = depth_;
    const Index padded_steps =
        std::max(times(group_, window.span(out_steps_)), window.span(out_steps_) + kMostParts * window.reach);
    fixed_scratch_size = std::max(times(padded_steps, channels_), times(out_steps_ + 2 * margin_, width_));
    work = static_cast<double>(out_steps_) * static_cast<double>(packed_size(depth_, width_));
  }

  Index length_after(Index length) const override { return window_.count(length); }

  void forward(const Call& call) const override {
    if (call.state != nullptr) {
      forward_step(call);
      return;
    }
    for (Index row = 0; row < call.rows; ++row) {
      const Index length = call.in[0].length(row, steps_), count = call.out[0].length(row, out_steps_);
      const Index parts = std::min({parts_for(call.workers, count * depth_ * width_), count / 12, kMostParts});
      if (parts <= 1) {
        forward_windows(call, row, length, {0, count}, call.scratch, call.workers);
        continue;
      }
      // Each thread pads its own stretch of time, so a stack of layers passes little between the cores.
      call.workers->run(parts, [&](Index part) {
        const Range windows = share(count, part, parts);
        float* padded = call.scratch + (windows.begin * window_.stride + part * window_.reach) * channels_;
        forward_windows(call, row, length, windows, padded, nullptr);
      });
    }
  }

  void backward(const Call& call) const override {
    const Index group = call.in[0].lengths == nullptr ? group_ : 1;
    for (Index first = 0; first < call.rows; first += group) {
      const Range rows{first, std::min(call.rows, first + group)};
      const Index length = call.in[0].length(first, steps_), count = call.out[0].length(first, out_steps_);
      const bool accumulate = call.accumulate || first > 0;
      backward_through_bias(call, first * out_steps_, rows.size() * count, accumulate);
      if (call.weights[0].gradient != nullptr) backward_to_kernel(call, rows, length, accumulate);
      if (call.in[0].gradient == nullptr) continue;
      for (Index row = rows.begin; row < rows.end; ++row) backward_to_input(call, row, length);
    }
  }

 private:
  // Short rows go into the kernel's gradient several at a time, to about this many steps.
  static constexpr Index kGradientDepth = 128;
  static constexpr Index kMostParts = 16;

  // Without dilation the taps lie side by side, and count as one deep tap.
  Index runs() const { return window_.dilation == 1 ? 1 : window_.size; }
  Index run_depth() const { return window_.dilation == 1 ? depth_ : channels_; }

  void forward_windows(const Call& call, Index row, Index length, Range windows, float* padded,
                       Workers* workers) const {
    const float* x = call.in[0].value + row * steps_ * channels_;
    const Index first = windows.begin * window_.stride - window_.lead(length), span = window_.span(windows.size());
    const bool inside = first >= 0 && first + span <= length;
    if (!inside) copy_padded(padded, x, length, channels_, first, span);
    const Term term{.left = inside ? x + first * channels_ : padded,
                    .left_row = window_.stride * channels_,
                    .depth = run_depth(),
                    .taps = runs(),
                    .left_tap = window_.dilation * channels_,
                    .right_tap = channels_};
    apply(call, term, windows.size(), call.out[0].value + (row * out_steps_ + windows.begin) * width_, workers);
  }

  // A stream's state is a position and a ring of the last reach - 1 samples; the oldest is at the position.
  void forward_step(const Call& call) const {
    const Index ring = window_.reach - 1;
    for (Index row = 0; row < call.rows; ++row) {
      float* state = call.state + row * call.state_stride;
      float* taps = call.scratch + row * depth_;
      const float* x = call.in[0].value + row * channels_;
      const Index oldest =
          state[0] >= 0 && state[0] < static_cast<float>(ring) ? static_cast<Index>(state[0]) % ring : 0;
      for (Index tap = 0, at = oldest; tap + 1 < window_.size; ++tap, at += window_.dilation) {
        copy(taps + tap * channels_, state + 1 + (at < ring ? at : at - ring) * channels_, channels_);
      }
      copy(taps + depth_ - channels_, x, channels_);
      copy(state + 1 + oldest * channels_, x, channels_);
      state[0] = static_cast<float>(oldest + 1 < ring ? oldest + 1 : 0);
    }
    apply(call, {.left = call.scratch, .left_row = depth_, .depth = depth_}, call.rows, call.out[0].value,
          call.workers);
  }

  // For each tap: the input, shifted and transposed, times dy. The rows of the group are the product's taps.
  void backward_to_kernel(const Call& call, Range rows, Index length, bool accumulate) const {
    const Index count = window_.count(length), span = window_.span(count);
    for (Index row = rows.begin; row < rows.end; ++row) {
      copy_padded(call.scratch + (row - rows.begin) * span * channels_, call.in[0].value + row * steps_ * channels_,
                  length, channels_, -window_.lead(length), span);
    }
    for (Index run = 0; run < runs(); ++run) {
      multiply({.rows = run_depth(),
                .columns = width_,
                .first = {.left = call.scratch + run * window_.dilation * channels_,
                          .left_row = 1,
                          .left_depth = window_.stride * channels_,
                          .right = {call.out[0].gradient + rows.begin * out_steps_ * width_, width_},
                          .depth = count,
                          .taps = rows.size(),
                          .left_tap = span * channels_,
                          .right_tap = out_steps_},
                .out = kernel_gradient(call).from_row(run * channels_),
                .accumulate = accumulate},
               call.workers);
    }
  }

  // dx[t] sums dy[(t + lead - tap * dilation) / stride] · kernel[tap]ᵀ over the taps for which that divides evenly.
  // Steps a stride apart use the same taps, so each such phase is one product.
  void backward_to_input(const Call& call, Index row, Index length) const {
    const Index stride = window_.stride, dilation = window_.dilation, count = window_.count(length);
    const Index lead = window_.lead(length), common = std::gcd(stride, dilation), tap_step = stride / common;
    copy_padded(call.scratch, call.out[0].gradient + row * out_steps_ * width_, count, width_, -margin_,
                count + 2 * margin_);
    float* dx = call.in[0].gradient + row * steps_ * channels_;
    if (stride > 1) zero(dx, length * channels_);  // no tap may reach some phases
    const ConstMatrix transposed = ConstMatrix::packed(call.weights[0].transposed, window_.size * width_, channels_);
    for (Index tap = 0; tap < std::min(window_.size, tap_step); ++tap) {
      const Index phase = ((tap * dilation - lead) % stride + stride) % stride;
      if (phase >= length) continue;
      multiply({.rows = divide_up(length - phase, stride),
                .columns = channels_,
                .first = {.left = call.scratch + (margin_ + (phase + lead - tap * dilation) / stride) * width_,
                          .left_row = width_,
                          .right = transposed.from_row(tap * width_),
                          .depth = width_,
                          .taps = divide_up(window_.size - tap, tap_step),
                          .left_tap = -(dilation / common) * width_,
                          .right_tap = tap_step * width_},
                .out = {dx + phase * channels_, stride * channels_}},
               call.workers);
    }
  }

  Window window_;
  Index steps_, channels_, out_steps_;
  Index group_;
  Index margin_;  // zero steps that dy needs on either side
};

}  // namespace

OpPointer make_convolution(const Settings& settings, const Shapes& inputs) {
  const Shape input = sequence(only(inputs));
  const Window window(settings, settings.whole("kernel_size"), settings.whole("dilation"));
  const Index filters = settings.whole("filters");
  times(window.stride, input[1]);
  if (window.size == 1 && window.causal()) return make_pointwise(input, {1, input[1], filters}, settings.flag("bias"));
  return std::make_unique<Convolution>(input, window, filters, settings.flag("bias"));
}

}  // namespace ranvier
