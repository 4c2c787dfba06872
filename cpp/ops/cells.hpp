// The gates of the three recurrent cells, for one row and one step. The driver does all matrix products.
#pragma once

#include "kernels/arrays.hpp"
#include "simd/math.hpp"

namespace ranvier {

// `gates` comes in as the gates' inputs, in blocks of `units`, and leaves as their values.
struct CellRow {
  Index units;
  float* gates;
  const float* h_before;
  float* h;
  const float* memo_before;  // the memo is a second vector per step: the LSTM's c, the GRU's b_n + candidate_bias
  float* memo;
};

// On entry dh and dc are the gradients of this step's states. On exit dc is that of the step before, and so is dh
// for a GRU, apart from what goes through the recurrent kernel.
struct CellGradients {
  float *dh, *dc;
  float* d_gates;
  float* d_feedback;  // of h_before · recurrent_kernel; only a GRU's differs from d_gates
};

// Reads and writes one vector of units in any of a row's arrays.
template <class Count>
struct Lanes {
  Index at, units;
  Count count;
  RANVIER_INLINE simd::Vec get(const float* array, Index block = 0) const { return simd::load(array + block * units + at, count); }
  RANVIER_INLINE void put(float* array, Index block, simd::Vec value) const { simd::store(array + block * units + at, value, count); }
};

template <class Body>
RANVIER_INLINE void each_lanes(Index units, Body body) {
  simd::each_vector(units, [=](Index at, auto count) __attribute__((always_inline)) { body(Lanes<decltype(count)>{at, units, count}); });
}

// A step runs `kStages` passes over its rows: short chains of dependent operations overlap better than a long one.
struct RnnCell {
  static constexpr Index kGates = 1, kStates = 1, kStages = 1;
  static constexpr bool kHasMemo = false, kGatesFeedback = false;
  enum Function : std::uint8_t { kTanh, kRelu, kSigmoid } function;

  RANVIER_INLINE void forward(Index /*stage*/, const CellRow& row, const float* /*feedback*/) const {
    using simd::Vec;
    if (function == kTanh) map(row.h, row.units, [](Vec a) { return simd::tanh(a); }, row.gates);
    if (function == kRelu) map(row.h, row.units, [](Vec a) { return simd::max(Vec{}, a); }, row.gates);
    if (function == kSigmoid) map(row.h, row.units, [](Vec a) { return simd::sigmoid(a); }, row.gates);
  }

  RANVIER_INLINE void backward(const CellRow& row, const CellGradients& d) const {
    using simd::Vec;
    const auto with = [&](auto chain) { map(d.d_gates, row.units, chain, d.dh, row.h); };
    if (function == kTanh) with([](Vec dh, Vec h) { return dh * (1.0F - h * h); });
    if (function == kRelu) with([](Vec dh, Vec h) { return h > 0 ? dh : Vec{}; });
    if (function == kSigmoid) with([](Vec dh, Vec h) { return dh * h * (1.0F - h); });
  }
};

struct GruCell {
  static constexpr Index kGates = 3, kStates = 1, kStages = 2;
  static constexpr bool kHasMemo = true, kGatesFeedback = true;
  enum Gate : std::uint8_t { kReset, kUpdate, kCandidate };

  // `feedback` is h_before · recurrent_kernel, with the candidate's own bias.
  static RANVIER_INLINE void forward(Index stage, const CellRow& row, const float* feedback) {
    using simd::Vec;
    if (stage == 0) {
      map(row.gates, 2 * row.units, [](Vec a, Vec b) { return simd::sigmoid(a + b); }, row.gates, feedback);
      return;
    }
    each_lanes(row.units, [=](auto lanes) __attribute__((always_inline)) {
      const Vec memo = lanes.get(feedback, kCandidate);
      const Vec n = simd::tanh(simd::fma(lanes.get(row.gates, kReset), memo, lanes.get(row.gates, kCandidate)));
      lanes.put(row.h, 0, simd::fma(lanes.get(row.gates, kUpdate), lanes.get(row.h_before) - n, n));
      lanes.put(row.gates, kCandidate, n);
      lanes.put(row.memo, 0, memo);
    });
  }

  static RANVIER_INLINE void backward(const CellRow& row, const CellGradients& d) {
    using simd::Vec;
    each_lanes(row.units, [=](auto lanes) __attribute__((always_inline)) {
      const Vec r = lanes.get(row.gates, kReset), z = lanes.get(row.gates, kUpdate), n = lanes.get(row.gates, kCandidate);
      const Vec dh = lanes.get(d.dh), renewed = dh * (1.0F - z);
      const Vec dn = renewed * (1.0F - n * n), dz = renewed * z * (lanes.get(row.h_before) - n);
      const Vec d_memo = dn * r, dr = d_memo * (1.0F - r) * lanes.get(row.memo);
      lanes.put(d.dh, 0, dh * z);
      lanes.put(d.d_gates, kReset, dr);
      lanes.put(d.d_gates, kUpdate, dz);
      lanes.put(d.d_gates, kCandidate, dn);
      lanes.put(d.d_feedback, kReset, dr);
      lanes.put(d.d_feedback, kUpdate, dz);
      lanes.put(d.d_feedback, kCandidate, d_memo);
    });
  }
};

struct LstmCell {
  static constexpr Index kGates = 4, kStates = 2, kStages = 2;
  static constexpr bool kHasMemo = true, kGatesFeedback = false;
  enum Gate : std::uint8_t { kInput, kForget, kCandidate, kOutput };

  static RANVIER_INLINE void forward(Index stage, const CellRow& row, const float* /*feedback*/) {
    using simd::Vec;
    each_lanes(row.units, [=](auto lanes) __attribute__((always_inline)) {
      if (stage == 0) {
        const Vec i = simd::sigmoid(lanes.get(row.gates, kInput)), f = simd::sigmoid(lanes.get(row.gates, kForget));
        const Vec g = simd::tanh(lanes.get(row.gates, kCandidate));
        lanes.put(row.memo, 0, simd::fma(f, lanes.get(row.memo_before), i * g));
        lanes.put(row.gates, kInput, i);
        lanes.put(row.gates, kForget, f);
        lanes.put(row.gates, kCandidate, g);
      } else {
        const Vec o = simd::sigmoid(lanes.get(row.gates, kOutput));
        lanes.put(row.h, 0, o * simd::tanh(lanes.get(row.memo)));
        lanes.put(row.gates, kOutput, o);
      }
    });
  }

  static RANVIER_INLINE void backward(const CellRow& row, const CellGradients& d) {
    using simd::Vec;
    each_lanes(row.units, [=](auto lanes) __attribute__((always_inline)) {
      const Vec i = lanes.get(row.gates, kInput), f = lanes.get(row.gates, kForget);
      const Vec g = lanes.get(row.gates, kCandidate), o = lanes.get(row.gates, kOutput);
      const Vec squashed = simd::tanh(lanes.get(row.memo)), shown = lanes.get(d.dh) * o;
      const Vec dc = simd::fma(shown, 1.0F - squashed * squashed, lanes.get(d.dc)), written = dc * i, kept = dc * f;
      const Vec c_before = lanes.get(row.memo_before);
      lanes.put(d.dc, 0, kept);
      lanes.put(d.d_gates, kInput, written * (1.0F - i) * g);
      lanes.put(d.d_gates, kForget, kept * (1.0F - f) * c_before);
      lanes.put(d.d_gates, kCandidate, written * (1.0F - g * g));
      lanes.put(d.d_gates, kOutput, shown * (1.0F - o) * squashed);
    });
  }
};

}  // namespace ranvier
