// What the processor can do, and the state that the core sets in it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ranvier::simd {

// The instruction set that this build was compiled for.
std::string instruction_set();

// The instruction sets that this processor and operating system run, the best first.
std::vector<std::string> usable_instruction_sets();

// One core's float32 multiply-add rate in GFLOP/s, measured now.
double peak_gflops();

// Tells the core that this thread is in a waiting loop.
void pause();

// Sets, for this thread and scope, whether denormal numbers count as zero. They are up to 100 times slower.
class Denormals {
 public:
  enum Treatment : std::uint8_t { kFlush, kKeep };
  explicit Denormals(Treatment treatment);
  ~Denormals();
  Denormals(const Denormals&) = delete;
  Denormals& operator=(const Denormals&) = delete;

 private:
  std::uint64_t before_;
};

}  // namespace ranvier::simd
