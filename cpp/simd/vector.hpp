// The vector type of this build, and the few operations that portable vector syntax cannot express.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "simd/index.hpp"

#if defined(__x86_64__)
// GCC 12 warns about the deliberately undefined vectors in its own header.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define RANVIER_INLINE inline __attribute__((always_inline))
#define RANVIER_UNROLL _Pragma("GCC unroll 16")

#if defined(__AVX512F__)
#define RANVIER_X86(operation) _mm512_##operation##_ps
#elif defined(__AVX2__)
#define RANVIER_X86(operation) _mm256_##operation##_ps
#elif defined(__x86_64__)
#define RANVIER_X86(operation) _mm_##operation##_ps
#endif

namespace ranvier::simd {

#if defined(__AVX512F__)
inline constexpr Index kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
inline constexpr Index kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
inline constexpr Index kLanes = 4, kRegisters = 32;
#else
inline constexpr Index kLanes = 4, kRegisters = 16;
#endif

using Vec = float __attribute__((vector_size(kLanes * sizeof(float))));
using Mask = std::int32_t __attribute__((vector_size(sizeof(Vec))));
using Bits = std::uint32_t __attribute__((vector_size(sizeof(Vec))));

// A lane count that is known, at compile time, to be a whole vector.
using Whole = std::integral_constant<Index, kLanes>;

RANVIER_INLINE Vec splat(float value) { return value - Vec{}; }

RANVIER_INLINE Mask lane_numbers() {
  return []<std::int32_t... I>(std::integer_sequence<std::int32_t, I...>) {
    return Mask{I...};
  }(std::make_integer_sequence<std::int32_t, kLanes>{});
}

RANVIER_INLINE Mask first_lanes(Index count) { return lane_numbers() < static_cast<std::int32_t>(count); }

RANVIER_INLINE Vec load(const float* from, Whole /*count*/ = {}) {
  using Unaligned __attribute__((aligned(alignof(float)))) = Vec;
  return *reinterpret_cast<const Unaligned*>(from);
}

RANVIER_INLINE void store(float* to, Vec value, Whole /*count*/ = {}) {
  using Unaligned __attribute__((aligned(alignof(float)))) = Vec;
  *reinterpret_cast<Unaligned*>(to) = value;
}

// Reads only `count` floats; the other lanes are zero.
RANVIER_INLINE Vec load(const float* from, Index count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1U << count) - 1), from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, std::bit_cast<__m256i>(first_lanes(count)));
#else
  return Vec{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
#endif
}

RANVIER_INLINE void store(float* to, Vec value, Index count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), value);
#elif defined(__AVX2__)
  _mm256_maskstore_ps(to, std::bit_cast<__m256i>(first_lanes(count)), value);
#else
  to[0] = value[0];
  if (count > 1) to[1] = value[1];
  if (count > 2) to[2] = value[2];
  if (count > 3) to[3] = value[3];
#endif
}

// `value` in the first `count` lanes and `other` in the rest.
RANVIER_INLINE Vec keep(Vec value, Whole /*count*/, float /*other*/ = 0) { return value; }
RANVIER_INLINE Vec keep(Vec value, Index count, float other = 0) { return first_lanes(count) ? value : splat(other); }

// Calls body(position, count) for each vector of an array; only the last count can be short.
template <class Body>
RANVIER_INLINE void each_vector(Index size, Body body) {
  Index at = 0;
  for (; at + kLanes <= size; at += kLanes) body(at, Whole{});
  if (at < size) body(at, size - at);
}

// a * b + c. The build forbids implicit fusing, so a value's rounding never depends on which loop computed it.
RANVIER_INLINE Vec fma(Vec a, Vec b, Vec c) {
#if defined(__FMA__)
  return RANVIER_X86(fmadd)(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

// max and min pass on a NaN in their second argument.
RANVIER_INLINE Vec max(Vec a, Vec b) {
#ifdef RANVIER_X86
  return RANVIER_X86(max)(a, b);
#else
  return a > b ? a : b;
#endif
}

RANVIER_INLINE Vec min(Vec a, Vec b) {
#ifdef RANVIER_X86
  return RANVIER_X86(min)(a, b);
#else
  return a < b ? a : b;
#endif
}

RANVIER_INLINE Vec sqrt(Vec value) {
#if defined(RANVIER_X86)
  return RANVIER_X86(sqrt)(value);
#elif defined(__aarch64__)
  return vsqrtq_f32(value);
#else
  for (Index lane = 0; lane < kLanes; ++lane) value[lane] = __builtin_sqrtf(value[lane]);
  return value;
#endif
}

RANVIER_INLINE Vec abs(Vec value) { return std::bit_cast<Vec>(std::bit_cast<Bits>(value) & 0x7fffffffU); }

RANVIER_INLINE Vec sign(Vec value) { return (value > 0 ? splat(1) : Vec{}) - (value < 0 ? splat(1) : Vec{}); }

// Lane i of the result is lane Pick(i) of a followed by b.
template <auto Pick>
RANVIER_INLINE Vec shuffle(Vec a, Vec b) {
  return [&]<std::int32_t... I>(std::integer_sequence<std::int32_t, I...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Pick(I)...);
#else
    return __builtin_shuffle(a, b, Mask{Pick(I)...});
#endif
  }(std::make_integer_sequence<std::int32_t, kLanes>{});
}

template <int Distance>
constexpr int partner_lane(int lane) {
  return lane ^ Distance;
}

template <int Half>
constexpr int zipped_lane(int lane) {
  return static_cast<int>(lane % 2 * kLanes + Half * kLanes / 2 + lane / 2);
}

template <int Distance = kLanes / 2, class Combine>
RANVIER_INLINE float fold(Vec value, Combine combine) {
  if constexpr (Distance == 0) {
    return value[0];
  } else {
    return fold<Distance / 2>(combine(value, shuffle<partner_lane<Distance>>(value, value)), combine);
  }
}

RANVIER_INLINE float sum(Vec value) {
  return fold(value, [](Vec a, Vec b) { return a + b; });
}

RANVIER_INLINE float largest(Vec value) {
  return fold(value, [](Vec a, Vec b) { return max(a, b); });
}

// Transposes a square block in log2(lanes) rounds of interleaving.
RANVIER_INLINE void transpose(Vec (&block)[kLanes]) {
  RANVIER_UNROLL
  for (int round = 0; round < std::countr_zero(std::size_t{kLanes}); ++round) {
    Vec zipped[kLanes];
    RANVIER_UNROLL
    for (Index i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = shuffle<zipped_lane<0>>(block[i], block[i + kLanes / 2]);
      zipped[2 * i + 1] = shuffle<zipped_lane<1>>(block[i], block[i + kLanes / 2]);
    }
    RANVIER_UNROLL
    for (Index i = 0; i < kLanes; ++i) block[i] = zipped[i];
  }
}

}  // namespace ranvier::simd
