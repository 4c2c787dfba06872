#include "simd/processor.hpp"

#include <algorithm>
#include <chrono>

#include "simd/vector.hpp"

namespace ranvier::simd {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t kFlushBits = 0x8040;  // MXCSR: flush to zero, denormals are zero
std::uint64_t read_control() { return _mm_getcsr(); }
void write_control(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
constexpr std::uint64_t kFlushBits = 1U << 24;  // FPCR.FZ
std::uint64_t read_control() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void write_control(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
constexpr std::uint64_t kFlushBits = 0;
std::uint64_t read_control() { return 0; }
void write_control(std::uint64_t /*bits*/) {}
#endif

}  // namespace

std::string instruction_set() { return kLanes == 16 ? "avx512" : kLanes == 8 ? "avx2" : "baseline"; }

std::vector<std::string> usable_instruction_sets() {
  std::vector<std::string> sets;
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    sets.emplace_back("avx512");
  }
  if (avx2) sets.emplace_back("avx2");
#endif
  sets.emplace_back("baseline");
  return sets;
}

double peak_gflops() {
  constexpr int kChains = 12, kRounds = 1'000'000;  // enough independent chains to fill every pipeline
  volatile float opaque = 0.5F;                     // keeps the compiler from solving the loop
  double best = 0;
  for (int trial = 0; trial < 20; ++trial) {
    Vec chains[kChains];
    for (Vec& chain : chains) chain = splat(opaque);
    const Vec half = splat(opaque);
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < kRounds; ++round) {
      RANVIER_UNROLL
      for (Vec& chain : chains) chain = fma(chain, half, half);
    }
    RANVIER_UNROLL
    for (const Vec& chain : chains) opaque = sum(chain) / (2 * kLanes);
    const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2.0 * kLanes * kChains * kRounds / elapsed.count());
  }
  return best;
}

void pause() {
#if defined(__x86_64__)
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

Denormals::Denormals(Treatment treatment) : before_(read_control()) {
  write_control(treatment == kFlush ? before_ | kFlushBits : before_ & ~kFlushBits);
}

Denormals::~Denormals() { write_control(before_); }

}  // namespace ranvier::simd
