// Random bits as a function of a key and a position, so that no thread or order of work can change them.
#pragma once

#include <cstdint>

namespace ranvier::simd {

// The key of the n-th thing under `key`: the n-th output of SplitMix64.
constexpr std::uint64_t subkey(std::uint64_t key, std::uint64_t n) {
  std::uint64_t z = key + (n + 1) * 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31);
}

// 32 bits for each position, one or a vector of them: MurmurHash3's finalizer, keyed before both of its rounds.
template <class Words>
inline Words random_bits(std::uint64_t key, Words position) {
  Words z = position + static_cast<std::uint32_t>(key);
  z = (z ^ (z >> 16)) * 0x85ebca6bU + static_cast<std::uint32_t>(key >> 32);
  z = (z ^ (z >> 13)) * 0xc2b2ae35U;
  return z ^ (z >> 16);
}

}  // namespace ranvier::simd
