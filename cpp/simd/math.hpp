// Elementary functions on vectors, accurate to a few float32 roundings.
#pragma once

#include <numbers>

#include "simd/vector.hpp"

namespace ranvier::simd {

// exp(rate * x) = scale * (1 + r * slope). The parts give both exp and exp - 1 without cancellation.
struct Exponential {
  Vec scale, r, slope;
};

// |rate * x| must be at most 88. At -88 the scale is exactly zero.
RANVIER_INLINE Exponential exponential(Vec x, float rate) {
  // Adding this rounds to a whole number and leaves it, with the exponent's bias, in the low bits.
  constexpr float kRound = 0x1.8p23F + 127;
  const Vec to_base_two = splat(rate * std::numbers::log2e_v<float>);
  const Vec rounded = fma(x, to_base_two, splat(kRound));
  const Vec r = fma(x, to_base_two, kRound - rounded);
  // (2^r - 1) / r for |r| <= 1/2, interpolated at five Chebyshev points; the relative error is below 6e-7.
  Vec slope = fma(splat(0.00133813025F), r, splat(0.00966636852F));
  slope = fma(fma(fma(slope, r, splat(0.0555038101F)), r, splat(0.24022349F)), r, splat(0.693147181F));
  return {std::bit_cast<Vec>(std::bit_cast<Bits>(rounded) << 23), r, slope};
}

RANVIER_INLINE Vec clamp(Vec x, float bound) { return min(splat(bound), max(splat(-bound), x)); }

RANVIER_INLINE Vec exp(Vec x) {
  const auto [scale, r, slope] = exponential(clamp(x, 88), 1);
  return scale * fma(r, slope, splat(1));
}

RANVIER_INLINE Vec sigmoid(Vec x) {
  const auto [scale, r, slope] = exponential(clamp(x, 88), -1);
  return 1.0F / fma(scale, fma(r, slope, splat(1)), splat(1));
}

RANVIER_INLINE Vec tanh(Vec x) {
  const auto [scale, r, slope] = exponential(clamp(x, 10), 2);
  const Vec less_one = fma(scale * r, slope, scale - 1.0F);
  return less_one / (less_one + 2.0F);
}

// log(1 + exp(x)), from log(1 + u) = 2 atanh(u / (2 + u)) with u = exp(-|x|).
RANVIER_INLINE Vec softplus(Vec x) {
  const Vec u = exp(-abs(x));
  const Vec s = u / (2.0F + u), s2 = s * s;
  Vec series = splat(2.0F / 13);
  RANVIER_UNROLL
  for (int odd = 11; odd > 0; odd -= 2) series = fma(series, s2, splat(2.0F / static_cast<float>(odd)));
  return fma(series, s, max(Vec{}, x));
}

struct Normal {
  Vec cumulative, density;
};

// The standard normal distribution, by formula 26.2.17 of Abramowitz and Stegun (error below 7.5e-8).
RANVIER_INLINE Normal normal(Vec x) {
  const Vec density = exp(-0.5F * x * x) * (std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>);
  const Vec t = 1.0F / fma(abs(x), splat(0.2316419F), splat(1));
  Vec series = fma(splat(1.330274429F), t, splat(-1.821255978F));
  series = fma(fma(fma(series, t, splat(1.781477937F)), t, splat(-0.356563782F)), t, splat(0.319381530F));
  const Vec tail = density * series * t;
  return {x < 0 ? tail : 1.0F - tail, density};
}

}  // namespace ranvier::simd
