// The driver of all recurrent layers: the loop over time, its matrix products, and backpropagation through time.
#include "kernels/arrays.hpp"
#include "kernels/product.hpp"
#include "ops/cells.hpp"
#include "ops/makers.hpp"

namespace ranvier {
namespace {

// The steps of one direction: a record for each row of each step, time first, so that any run of steps is one matrix
// and one stretch of memory. Step t's record holds its input and gates, and the states before it; these point into the
// first record. The reverse direction is the same computation on rows copied in backwards.
struct Trace {
  float *x, *gates, *h, *memo;
  Index pitch;  // floats from record to record
};

template <class Cell>
class Recurrent final : public Op {
 public:
  Recurrent(const Settings& settings, const Shapes& inputs, Cell cell)
      : cell_(cell),
        steps_(sequence(inputs[0])[0]),
        channels_(inputs[0][1]),
        units_(settings.whole("units")),
        directions_(settings.flag("bidirectional") ? 2 : 1),
        sequences_(settings.flag("return_sequences")),
        bias_(settings.flag("bias")),
        width_(Cell::kGates * units_),
        pitch_(round_up(units_, simd::kLanes)),
        gate_room_(round_up(width_ - units_ + pitch_, simd::kLanes)),
        gradient_pitch_(odd_lines(gate_room_)),
        gate_pitch_(odd_lines(gate_room_ + (Cell::kGatesFeedback ? 2 * pitch_ : 0))) {
    const Shape state{directions_ * units_};
    if (inputs.size() > 1 && Shapes(inputs.begin() + 1, inputs.end()) != Shapes(Cell::kStates, state)) {
      refuse(std::string("its initial state is ") + (Cell::kStates == 2 ? "h and c, each " : "h, ") + spelled(state));
    }
    outputs = {sequences_ ? Shape{steps_, state[0]} : state};
    if (settings.flag("return_state")) outputs.resize(1 + Cell::kStates, state);
    for (Index direction = 0; direction < directions_; ++direction) {
      const std::string suffix = direction == 0 ? "" : "_reverse";
      weights.push_back({"kernel" + suffix, {channels_, width_}, Role::kKernel});
      weights.push_back({"recurrent_kernel" + suffix, {units_, width_}, Role::kKernel, true});
      if (bias_) weights.push_back({"bias" + suffix, {width_}, Role::kVector});
      if (bias_ && Cell::kGatesFeedback) weights.push_back({"candidate_bias" + suffix, {units_}, Role::kVector});
    }
    if (sequences_) timed_inputs = {0};
    streams = directions_ == 1;
    turns = directions_ * steps_;
    state_size = 1 + Cell::kStates * units_;  // a mark that the stream has begun, then the states
    saved_size = times(directions_ * (steps_ + 1), record_size(true));
    const Index gradient_row = 2 * gradient_pitch_ + round_up(channels_, kLine);
    scratch_size = std::max((kLeastBlock + 1) * record_size(false) + 2 * gate_pitch_, gradient_row + 2 * pitch_);
    fixed_scratch_size = times(kBlockRows, std::max(record_size(false) + gate_pitch_, gradient_row));
    // Weights that spill from the second-level cache need more rows to repay fetching them.
    preferred_rows = times(units_, width_) > 131072 ? 66 : 18;
    work = static_cast<double>(directions_ * steps_) *
           (static_cast<double>(channels_ + units_ + kGateCost) * static_cast<double>(gate_room_));
  }

  void forward(const Call& call) const override {
    for (Index direction = 0; direction < directions_; ++direction) forward_direction(call, direction);
  }

  void backward(const Call& call) const override {
    for (Index direction = 0; direction < directions_; ++direction) backward_direction(call, direction);
  }

 private:
  // Products that need no step before them take this many rows and steps at once, while those are in cache.
  static constexpr Index kBlockRows = 128, kAheadRows = 32, kLeastBlock = 4;
  static constexpr Index kGateCost = 16;  // a gate's function, in multiply-adds
  enum WeightNumber : std::uint8_t { kKernel, kRecurrentKernel, kBias, kCandidateBias };

  // A record is h, the memo, x and, if they are kept, the gates.
  Index record_size(bool with_gates) const {
    return odd_lines((Cell::kGated ? 2 : 1) * pitch_ + round_up(channels_, simd::kLanes) +
                     (with_gates && Cell::kGated ? gate_room_ : 0));
  }

  Trace trace_in(float* memory, bool with_gates) const {
    float *memo = memory + pitch_, *x = memo + (Cell::kGated ? pitch_ : 0);
    return {x, x + round_up(channels_, simd::kLanes), memory, memo, record_size(with_gates)};
  }

  Trace saved_trace(const Call& call, Index direction) const {
    return trace_in(call.saved + direction * call.rows * (steps_ + 1) * record_size(true), true);
  }

  // A whole trace is far larger than the cache, so each step's product fetches the next step's records.
  static std::span<const float> records(const Trace& trace, Index first, Index count) {
    return {trace.h + first * trace.pitch, static_cast<std::size_t>(count * trace.pitch)};
  }

  const Weight* weights_of(const Call& call, Index direction) const {
    return call.weights + direction * (std::ssize(weights) / directions_);
  }

  Index longest(const Call& call) const {
    const Index* lengths = call.in[0].lengths;
    return lengths == nullptr ? steps_ : *std::max_element(lengths, lengths + call.rows);
  }

  // Where a direction's step t of a row lies in a (rows, time, ...) array.
  Index position(Index row, Index length, Index direction, Index t) const {
    return row * steps_ + (direction == 0 ? t : length - 1 - t);
  }

  // Where a row's and a direction's units lie in an output or a state.
  Index half(Index place, Index direction) const { return (place * directions_ + direction) * units_; }

  // `at` numbers the records.
  RANVIER_INLINE CellRow cell_row(const Trace& trace, Index at, Index rows) const {
    const Index before = at * trace.pitch, after = (at + rows) * trace.pitch;
    return {units_, trace.gates + before, trace.h + before, trace.h + after, trace.memo + before, trace.memo + after};
  }

  void start(const Call& call, Index direction, const Trace& trace) const {
    for (Index row = 0; row < call.rows; ++row) {
      const float* kept = call.state == nullptr ? nullptr : call.state + row * call.state_stride;
      for (Index s = 0; s < Cell::kStates; ++s) {
        float* to = (s == 0 ? trace.h : trace.memo) + row * trace.pitch;
        if (kept != nullptr && kept[0] != 0) {
          copy(to, kept + 1 + s * units_, units_);
        } else if (call.in.size() > 1) {
          copy(to, call.in[1 + s].value + half(row, direction), units_);
        } else {
          zero(to, pitch_);
        }
      }
    }
  }

  void forward_direction(const Call& call, Index direction) const {
    const bool keeps = call.saved != nullptr;
    const Index rows = call.rows, end = longest(call), block = std::max(keeps ? 1 : kLeastBlock, kAheadRows / rows);
    const Weight* w = weights_of(call, direction);
    float *feedback_bias = call.scratch, *feedback = feedback_bias + gate_pitch_, *sums = feedback + rows * gate_pitch_;
    const Trace trace =
        keeps ? saved_trace(call, direction) : trace_in(sums + std::max(rows, kAheadRows) * gate_pitch_, false);
    const float* bias = bias_ ? w[kBias].value : nullptr;
    if constexpr (Cell::kGatesFeedback) {
      zero(feedback_bias, gate_pitch_);
      if (bias_) copy(feedback_bias + GruCell::kCandidate * units_, w[kCandidateBias].value, units_);
    }
    // With enough rows, one product per step takes in both x and h. With few, x goes ahead a block at a time.
    // The sums, and so the bits, are the same either way. The weights' padding lets the products write whole vectors.
    const bool few = rows < 4, joint = !few && !Cell::kGatesFeedback;
    const Index columns = round_up(width_, simd::kLanes);
    const Term from_x{
        .left_row = trace.pitch, .right = ConstMatrix::packed(w[kKernel].value, channels_, width_), .depth = channels_};
    const Term from_h{.left_row = trace.pitch,
                      .right = ConstMatrix::packed(w[kRecurrentKernel].value, units_, width_),
                      .depth = units_};
    Product ahead{.columns = columns, .first = from_x, .out = {sums, gate_pitch_}, .bias = bias, .alone = call.alone};
    Product step{.rows = rows,
                 .columns = columns,
                 .first = joint ? from_x : from_h,
                 .second = joint ? from_h : Term{},
                 .out = {feedback, gate_pitch_},
                 .bias = Cell::kGatesFeedback ? feedback_bias : bias,
                 .accumulate = !joint && !Cell::kGatesFeedback,
                 .alone = call.alone};
    start(call, direction, trace);
    for (Index first = 0; first < end; first += block) {
      const Range steps{first, std::min(end, first + block)};
      const Index base = keeps ? first * rows : 0;
      gather_inputs(call, direction, steps, trace, base);
      for (Index t = first, at = base; t < steps.end; ++t, at += rows) {
        float* own_sums = sums + (few ? (at - base) * gate_pitch_ : 0);
        (joint ? step : ahead).first.left = trace.x + at * trace.pitch;
        ahead.rows = few ? rows * steps.size() : rows;
        if (few ? t == first : !joint) multiply(ahead, call.workers);
        (joint ? step.second : step.first).left = trace.h + at * trace.pitch;
        if (!Cell::kGatesFeedback) step.out.data = own_sums;
        if (keeps) step.upcoming = records(trace, at + rows, rows);
        step.mirrored = t % 2 == 1;
        multiply(step, call.workers);
        forward_cells(call, trace, own_sums, feedback, at, t);
      }
      scatter_outputs(call, direction, steps, trace, base);
      if (!keeps && steps.end < end) {
        copy_rows(trace.h, trace.pitch, trace.h + block * rows * trace.pitch, trace.pitch, rows,
                  Cell::kStates * pitch_);
      }
      call.pulse->advance(work * static_cast<double>(rows * steps.size()) / static_cast<double>(steps_));
    }
  }

  RANVIER_INLINE void forward_cells(const Call& call, const Trace& trace, float* sums, const float* feedback, Index at,
                                    Index t) const {
    const Index rows = call.rows, *lengths = call.in[0].lengths, gate_pitch = gate_pitch_;
    const bool keeps = call.saved != nullptr;
    RANVIER_UNROLL
    for (Index stage = 0; stage < Cell::kStages; ++stage) {
      for (Index row = 0; row < rows; ++row) {
        CellRow cells = cell_row(trace, at + row, rows);
        // Without a trace, a GRU hands its first two gates on in the room behind this row's sums.
        if (!keeps) cells.gates = sums + row * gate_pitch + gate_room_;
        if (lengths == nullptr || t < lengths[row]) {
          cell_.forward(stage, cells, {sums + row * gate_pitch, feedback + row * gate_pitch}, keeps);
        } else if (stage == 0) {
          zero(cells.h, units_);
        }
      }
    }
  }

  void gather_inputs(const Call& call, Index direction, Range steps, const Trace& trace, Index base) const {
    float* to = trace.x + base * trace.pitch;
    for (Index t = steps.begin; t < steps.end; ++t) {
      for (Index row = 0; row < call.rows; ++row, to += trace.pitch) {
        const Index length = call.in[0].length(row, steps_);
        if (t < length) {
          copy(to, call.in[0].value + position(row, length, direction, t) * channels_, channels_);
        } else {
          zero(to, channels_);
        }
      }
    }
  }

  void scatter_outputs(const Call& call, Index direction, Range steps, const Trace& trace, Index base) const {
    for (Index row = 0; row < call.rows; ++row) {
      const Index length = call.in[0].length(row, steps_);
      const auto after = [&](Index t) { return (base + (t - steps.begin + 1) * call.rows + row) * trace.pitch; };
      for (Index t = steps.begin; sequences_ && t < std::min(steps.end, length); ++t) {
        copy(call.out[0].value + half(position(row, length, direction, t), direction), trace.h + after(t), units_);
      }
      if (length <= steps.begin || length > steps.end) continue;
      if (!sequences_) copy(call.out[0].value + half(row, direction), trace.h + after(length - 1), units_);
      for (Index s = 0; s < Cell::kStates; ++s) {
        const float* last = (s == 0 ? trace.h : trace.memo) + after(length - 1);
        if (call.out.size() > 1) copy(call.out[1 + s].value + half(row, direction), last, units_);
        if (call.state != nullptr) copy(call.state + row * call.state_stride + 1 + s * units_, last, units_);
      }
      if (call.state != nullptr) call.state[row * call.state_stride] = 1;
    }
  }

  void backward_direction(const Call& call, Index direction) const {
    const Index rows = call.rows, end = longest(call), block = std::max<Index>(1, kBlockRows / rows);
    const Weight* w = weights_of(call, direction);
    const Trace trace = saved_trace(call, direction);
    float *dh = call.scratch, *dc = dh + rows * pitch_, *d_gates = dc + rows * pitch_;
    float* d_feedback = d_gates + (Cell::kGatesFeedback ? block * rows * gradient_pitch_ : 0);
    float* dx = d_feedback + block * rows * gradient_pitch_;
    zero(dh, 2 * rows * pitch_);
    Product step{.rows = rows,
                 .columns = pitch_,
                 .first = {.left_row = gradient_pitch_,
                           .right = ConstMatrix::packed(w[kRecurrentKernel].transposed, width_, units_),
                           .depth = width_},
                 .out = {dh, pitch_},
                 .accumulate = Cell::kGatesFeedback,
                 .alone = true};
    for (Index last = end; last > 0; last -= block) {
      const Range steps{std::max<Index>(0, last - block), last};
      for (Index t = last - 1; t >= steps.begin; --t) {
        const Index offset = (t - steps.begin) * rows * gradient_pitch_;
        backward_cells(call, direction, trace, t, {dh, dc, d_gates + offset, d_feedback + offset});
        step.first.left = d_feedback + offset;
        step.mirrored = t % 2 == 1;
        step.upcoming = records(trace, std::max<Index>(0, t - 1) * rows, rows);
        if (t > 0 || call.in.size() > 1) multiply(step, call.workers);
      }
      backward_to_weights(call, w, trace, steps, d_gates, d_feedback, call.accumulate || last < end);
      if (call.in[0].gradient != nullptr) backward_to_input(call, direction, steps, d_gates, dx);
      call.pulse->advance(2 * work * static_cast<double>(rows * steps.size()) / static_cast<double>(steps_));
    }
    for (Index s = 0; s + 1 < std::ssize(call.in); ++s) {
      if (float* to = call.in[1 + s].gradient)
        copy_rows(to + half(0, direction), half(1, 0), s == 0 ? dh : dc, pitch_, rows, units_);
    }
  }

  RANVIER_INLINE void backward_cells(const Call& call, Index direction, const Trace& trace, Index t,
                                     const CellGradients& all) const {
    for (Index row = 0; row < call.rows; ++row) {
      const Index length = call.in[0].length(row, steps_), at = t * call.rows + row;
      const CellGradients d{all.dh + row * pitch_, all.dc + row * pitch_, all.d_gates + row * gradient_pitch_,
                            all.d_feedback + row * gradient_pitch_};
      if (t >= length) {
        zero(d.d_gates, width_);
        zero(d.d_feedback, width_);
        continue;
      }
      if (sequences_ && call.out[0].gradient != nullptr) {
        add(d.dh, call.out[0].gradient + half(position(row, length, direction, t), direction), units_);
      }
      for (std::size_t out = sequences_ ? 1 : 0; t == length - 1 && out < call.out.size(); ++out) {
        if (const float* from = call.out[out].gradient)
          add(out == 2 ? d.dc : d.dh, from + half(row, direction), units_);
      }
      cell_.backward(cell_row(trace, at, call.rows), d);
    }
  }

  void backward_to_weights(const Call& call, const Weight* w, const Trace& trace, Range steps, const float* d_gates,
                           const float* d_feedback, bool accumulate) const {
    const Index first = steps.begin * call.rows, count = steps.size() * call.rows;
    const auto to_kernel = [&](float* gradient, const float* inputs, Index size, const float* from) {
      if (gradient == nullptr) return;
      multiply({.rows = size,
                .columns = width_,
                .first = {.left = inputs + first * trace.pitch,
                          .left_row = 1,
                          .left_depth = trace.pitch,
                          .right = {from, gradient_pitch_},
                          .depth = count},
                .out = Matrix::packed(gradient, size, width_),
                .accumulate = accumulate},
               call.workers);
    };
    const auto to_bias = [&](float* gradient, Index size, const float* from) {
      if (gradient == nullptr) return;
      if (!accumulate) zero(gradient, size);
      add_column_sums(gradient, from, gradient_pitch_, count, size);
    };
    to_kernel(w[kKernel].gradient, trace.x, channels_, d_gates);
    to_kernel(w[kRecurrentKernel].gradient, trace.h, units_, d_feedback);
    if (bias_) to_bias(w[kBias].gradient, width_, d_gates);
    if (bias_ && Cell::kGatesFeedback)
      to_bias(w[kCandidateBias].gradient, units_, d_feedback + GruCell::kCandidate * units_);
  }

  void backward_to_input(const Call& call, Index direction, Range steps, const float* d_gates, float* dx) const {
    const ConstMatrix transposed =
        ConstMatrix::packed(weights_of(call, direction)[kKernel].transposed, width_, channels_);
    multiply({.rows = steps.size() * call.rows,
              .columns = channels_,
              .first = {.left = d_gates, .left_row = gradient_pitch_, .right = transposed, .depth = width_},
              .out = {dx, channels_}},
             call.workers);
    for (Index t = steps.begin; t < steps.end; ++t) {
      for (Index row = 0; row < call.rows; ++row, dx += channels_) {
        const Index length = call.in[0].length(row, steps_);
        if (t >= length) continue;
        float* to = call.in[0].gradient + position(row, length, direction, t) * channels_;
        if (direction == 0) {
          copy(to, dx, channels_);
        } else {
          add(to, dx, channels_);
        }
      }
    }
  }

  Cell cell_;
  Index steps_, channels_, units_, directions_;
  bool sequences_, bias_;
  Index width_;                        // of all gates
  Index pitch_;                        // of one state, padded
  Index gate_room_;                    // for all gates and what spills from the last
  Index gradient_pitch_, gate_pitch_;  // floats from row to row of the gates' gradients and of their sums
};

}  // namespace

OpPointer make_rnn(const Settings& settings, const Shapes& inputs) {
  const std::string& name = settings.get<std::string>("activation");
  const RnnCell cell{name == "relu" ? RnnCell::kRelu : name == "sigmoid" ? RnnCell::kSigmoid : RnnCell::kTanh};
  return std::make_unique<Recurrent<RnnCell>>(settings, inputs, cell);
}

OpPointer make_gru(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<Recurrent<GruCell>>(settings, inputs, GruCell{});
}

OpPointer make_lstm(const Settings& settings, const Shapes& inputs) {
  return std::make_unique<Recurrent<LstmCell>>(settings, inputs, LstmCell{});
}

}  // namespace ranvier
