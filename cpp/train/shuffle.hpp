// A random order of rows that takes no memory: a Feistel network on the two digits of a row's position.
#pragma once

#include <cmath>

#include "simd/index.hpp"
#include "simd/random.hpp"

namespace ranvier {

class Shuffle {
 public:
  Shuffle(Index count, std::uint64_t key)
      : count_(count),
        high_base_(static_cast<std::uint64_t>(std::ceil(std::sqrt(static_cast<double>(count))))),
        low_base_((count_ + high_base_ - 1) / high_base_) {
    for (int round = 0; round < kRounds; ++round) keys_[round] = simd::subkey(key, round);
  }

  // Writes the rows at positions [first, first + count). Round by round, so that the rows' hashes overlap.
  void fill(Index* rows, Index first, Index count) const {
    constexpr Index kGroup = 16;
    std::uint64_t high = first / low_base_, low = first % low_base_;
    for (Index done = 0; done < count; done += kGroup) {
      std::uint32_t highs[kGroup], lows[kGroup];
      for (Index i = 0; i < kGroup; ++i) {
        highs[i] = static_cast<std::uint32_t>(high);
        lows[i] = static_cast<std::uint32_t>(low);
        if (++low < low_base_) continue;
        low = 0;
        ++high;
      }
      mix(highs, lows);
      for (Index i = 0; i < kGroup && done + i < count; ++i) {
        std::uint32_t one_high[] = {highs[i]}, one_low[] = {lows[i]};
        // The two digits can spell a few more numbers than there are rows; walk on from those.
        while (one_high[0] * low_base_ + one_low[0] >= count_) mix(one_high, one_low);
        rows[done + i] = static_cast<Index>(one_high[0] * low_base_ + one_low[0]);
      }
    }
  }

 private:
  static constexpr int kRounds = 6;

  template <std::size_t Count>
  void mix(std::uint32_t (&highs)[Count], std::uint32_t (&lows)[Count]) const {
    const auto turn = [](std::uint32_t (&digits)[Count], const std::uint32_t (&others)[Count], std::uint64_t key,
                         std::uint32_t base) {
      for (std::size_t i = 0; i < Count; ++i) {
        const std::uint32_t sum =
            digits[i] + static_cast<std::uint32_t>(std::uint64_t{simd::random_bits(key, others[i])} * base >> 32);
        digits[i] = sum >= base ? sum - base : sum;
      }
    };
    for (int round = 0; round < kRounds; round += 2) {
      turn(highs, lows, keys_[round], static_cast<std::uint32_t>(high_base_));
      turn(lows, highs, keys_[round + 1], static_cast<std::uint32_t>(low_base_));
    }
  }

  std::uint64_t count_, high_base_, low_base_;
  std::uint64_t keys_[kRounds]{};
};

}  // namespace ranvier
