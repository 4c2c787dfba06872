#include "engine/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <new>
#include <stdexcept>

namespace ranvier {
namespace {

constexpr Index kSlack = 256, kHugePage = Index{2} << 20, kMostKept = Index{128} << 20;

std::atomic<double> memory_limit{0x1p46};
thread_local Buffer spare_buffers[2];  // the smaller first; a fit has one workspace for training and one for validation

class OutOfMemory final : public std::bad_alloc {
 public:
  OutOfMemory(double bytes, const char* purpose) {
    static_cast<void>(std::snprintf(message_, sizeof message_,
                                    "%s would take %.3g GB, more than is free of this machine's %.3g GB", purpose,
                                    bytes / 1e9, memory_limit.load() / 1e9));
  }
  const char* what() const noexcept override { return message_; }

 private:
  char message_[200]{};
};

}  // namespace

void set_memory_limit(double bytes) { memory_limit = std::clamp(bytes, 0.0, 0x1p46); }

void require_memory(double bytes, const char* purpose) {
  if (!(bytes <= memory_limit.load(std::memory_order_relaxed))) throw OutOfMemory(bytes, purpose);
}

Buffer::Buffer(double bytes, const char* purpose, bool zeroed) {
  require_memory(bytes, purpose);
  bytes_ = static_cast<Index>(bytes);
  // Huge pages spare the translation cache, and spread a block evenly over the second-level cache.
  const Index alignment = bytes_ >= kHugePage / 8 ? kHugePage : 64, size = round_up(bytes_ + kSlack, alignment);
  // calloc need not touch fresh pages, which saves a pass over a large block.
  memory_.reset(
      static_cast<std::byte*>(zeroed ? std::calloc(size + alignment, 1) : std::aligned_alloc(alignment, size)));
  if (!memory_) throw OutOfMemory(bytes, purpose);
  offset_ = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(memory_.get()) % alignment);
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(data(), size, MADV_HUGEPAGE);
#endif
}

Buffer Buffer::zeros(Index floats, const char* purpose) {
  return {static_cast<double>(floats) * sizeof(float), purpose, true};
}

Workspace::Workspace(double bytes) {
  for (Buffer& buffer : spare_buffers) {
    if (static_cast<double>(buffer.bytes()) < bytes) continue;
    buffer_ = std::move(buffer);
    return;
  }
  buffer_ = Buffer(bytes, "the values and gradients of these rows");
}

Workspace::~Workspace() {
  Buffer& smaller = spare_buffers[spare_buffers[0].bytes() <= spare_buffers[1].bytes() ? 0 : 1];
  if (buffer_.bytes() <= kMostKept && buffer_.bytes() > smaller.bytes()) smaller = std::move(buffer_);
  if (spare_buffers[0].bytes() > spare_buffers[1].bytes()) std::swap(spare_buffers[0], spare_buffers[1]);
}

std::byte* Workspace::take_bytes(Index bytes) {
  if (used_ + bytes > buffer_.bytes()) throw std::logic_error("the workspace was measured too small");
  used_ += bytes;
  return buffer_.data() + used_ - bytes;
}

}  // namespace ranvier
