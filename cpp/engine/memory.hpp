// Large blocks of memory, refused quickly if the machine cannot hold them.
#pragma once

#include <cstdlib>
#include <memory>

#include "simd/index.hpp"

namespace ranvier {

void set_memory_limit(double bytes);

// Throws a std::bad_alloc, which Python sees as MemoryError, that gives the size.
void require_memory(double bytes, const char* purpose);

// Aligned to a cache line, with slack at the end for kernels that read whole vectors.
class Buffer {
 public:
  Buffer() = default;
  Buffer(double bytes, const char* purpose, bool zeroed = false);
  static Buffer zeros(Index floats, const char* purpose);

  std::byte* data() const { return memory_ ? memory_.get() + offset_ : nullptr; }
  float* floats() const { return reinterpret_cast<float*>(data()); }
  Index bytes() const { return memory_ ? bytes_ : 0; }

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };
  std::unique_ptr<std::byte, Free> memory_;
  Index offset_ = 0, bytes_ = 0;
};

// The working memory of one call. Each thread keeps its last two, so a later call allocates nothing.
class Workspace {
 public:
  explicit Workspace(double bytes);
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  // What `take` uses up for `count` items.
  template <class Item>
  static double bytes_for(double count) {
    return count * sizeof(Item) + kLineBytes;
  }

  // Uninitialised room that starts on a cache line.
  template <class Item>
  Item* take(Index count) {
    return reinterpret_cast<Item*>(take_bytes(round_up(count * static_cast<Index>(sizeof(Item)), kLineBytes)));
  }

 private:
  static constexpr Index kLineBytes = kLine * sizeof(float);
  std::byte* take_bytes(Index bytes);

  Buffer buffer_;
  Index used_ = 0;
};

}  // namespace ranvier
