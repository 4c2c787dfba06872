// The gates of the three recurrent cells, for one row and one step. The driver does all matrix products.
//
// Nothing here is masked. States are padded to whole vectors. Gates lie side by side, so a gate's last vector spills
// into the next gate; the vectors go last to first and the gates first to last, and what spills is overwritten.
#pragma once

#include "simd/math.hpp"

namespace ranvier {

struct CellRow {
  Index units;
  float* gates;  // their values, in blocks of `units`
  const float* h_before;
  float* h;
  const float* memo_before;  // the memo is a second vector per step: the LSTM's c, the GRU's b_n + candidate_bias
  float* memo;
};

// What the products gave for each gate. Only a GRU has the part from h_before apart, with the candidate's own bias.
struct CellInputs {
  const float *sums, *feedback;
};

// On entry dh and dc are the gradients of this step's states. On exit dc is that of the step before, and so is dh
// for a GRU, apart from what goes through the recurrent kernel.
struct CellGradients {
  float *dh, *dc;
  float* d_gates;
  float* d_feedback;  // only a GRU's differs from d_gates
};

// Reads and writes one vector of units in any of a row's arrays.
struct Lanes {
  Index at, units;
  RANVIER_INLINE simd::Vec get(const float* array, Index block = 0) const {
    return simd::load(array + block * units + at);
  }
  RANVIER_INLINE void put(float* array, Index block, simd::Vec value) const {
    simd::store(array + block * units + at, value);
  }
};

template <class Body>
RANVIER_INLINE void each_lanes(Index units, Body body) {
  for (Index at = (units - 1) & -simd::kLanes; at >= 0; at -= simd::kLanes) body(Lanes{at, units});
}

// A step runs `kStages` passes over its rows: short chains of dependent operations overlap better than a long one.
// `keeps` says that backward will want the gates.
struct RnnCell {
  static constexpr Index kGates = 1, kStates = 1, kStages = 1;
  static constexpr bool kGated = false, kGatesFeedback = false;
  enum Function : std::uint8_t { kTanh, kRelu, kSigmoid } function;

  RANVIER_INLINE void forward(Index /*stage*/, const CellRow& row, CellInputs in, bool /*keeps*/) const {
    each_lanes(row.units, [=, chosen = function](Lanes lanes) __attribute__((always_inline)) {
      const simd::Vec a = lanes.get(in.sums);
      lanes.put(row.h, 0,
                chosen == kTanh   ? simd::tanh(a)
                : chosen == kRelu ? simd::max(simd::Vec{}, a)
                                  : simd::sigmoid(a));
    });
  }

  RANVIER_INLINE void backward(const CellRow& row, const CellGradients& d) const {
    each_lanes(row.units, [=, chosen = function](Lanes lanes) __attribute__((always_inline)) {
      const simd::Vec h = lanes.get(row.h);
      const simd::Vec slope = chosen == kTanh ? 1.0F - h * h : chosen == kRelu ? simd::sign(h) : h * (1.0F - h);
      lanes.put(d.d_gates, 0, lanes.get(d.dh) * slope);
    });
  }
};

struct GruCell {
  static constexpr Index kGates = 3, kStates = 1, kStages = 2;
  static constexpr bool kGated = true, kGatesFeedback = true;
  enum Gate : std::uint8_t { kReset, kUpdate, kCandidate };

  static RANVIER_INLINE void forward(Index stage, const CellRow& row, CellInputs in, bool keeps) {
    using simd::Vec;
    if (stage == 0) {
      each_lanes(2 * row.units, [=](Lanes both) __attribute__((always_inline)) {
        both.put(row.gates, 0, simd::sigmoid(both.get(in.sums) + both.get(in.feedback)));
      });
      return;
    }
    each_lanes(row.units, [=](Lanes lanes) __attribute__((always_inline)) {
      const Vec memo = lanes.get(in.feedback, kCandidate);
      const Vec n = simd::tanh(simd::fma(lanes.get(row.gates, kReset), memo, lanes.get(in.sums, kCandidate)));
      lanes.put(row.h, 0, simd::fma(lanes.get(row.gates, kUpdate), lanes.get(row.h_before) - n, n));
      if (!keeps) return;
      lanes.put(row.gates, kCandidate, n);
      lanes.put(row.memo, 0, memo);
    });
  }

  static RANVIER_INLINE void backward(const CellRow& row, const CellGradients& d) {
    using simd::Vec;
    each_lanes(row.units, [=](Lanes lanes) __attribute__((always_inline)) {
      const Vec r = lanes.get(row.gates, kReset), z = lanes.get(row.gates, kUpdate),
                n = lanes.get(row.gates, kCandidate);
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
  static constexpr bool kGated = true, kGatesFeedback = false;
  enum Gate : std::uint8_t { kInput, kForget, kCandidate, kOutput };

  static RANVIER_INLINE void forward(Index stage, const CellRow& row, CellInputs in, bool keeps) {
    using simd::Vec;
    each_lanes(row.units, [=](Lanes lanes) __attribute__((always_inline)) {
      if (stage == 0) {
        const Vec i = simd::sigmoid(lanes.get(in.sums, kInput)), f = simd::sigmoid(lanes.get(in.sums, kForget));
        const Vec g = simd::tanh(lanes.get(in.sums, kCandidate));
        lanes.put(row.memo, 0, simd::fma(f, lanes.get(row.memo_before), i * g));
        if (!keeps) return;
        lanes.put(row.gates, kInput, i);
        lanes.put(row.gates, kForget, f);
        lanes.put(row.gates, kCandidate, g);
      } else {
        const Vec o = simd::sigmoid(lanes.get(in.sums, kOutput));
        lanes.put(row.h, 0, o * simd::tanh(lanes.get(row.memo)));
        if (keeps) lanes.put(row.gates, kOutput, o);
      }
    });
  }

  static RANVIER_INLINE void backward(const CellRow& row, const CellGradients& d) {
    using simd::Vec;
    each_lanes(row.units, [=](Lanes lanes) __attribute__((always_inline)) {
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
