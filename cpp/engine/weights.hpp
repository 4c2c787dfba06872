// A network's weights in one flat block, so that an update is one pass. Gradients and optimizer state have the same
// layout.
#pragma once

#include <atomic>
#include <mutex>
#include <shared_mutex>

#include "engine/memory.hpp"
#include "ops/op.hpp"

namespace ranvier {

struct WeightLayout {
  Shape shape;
  Role role;
  bool trainable;
  Index offset = 0, size = 0;  // floats in the block, padded to whole cache lines
};

class Weights {
 public:
  explicit Weights(std::vector<WeightLayout> layouts);

  const WeightLayout& operator[](Index number) const { return layouts_.at(number); }
  Index count() const { return std::ssize(layouts_); }

  // The trainable kernels and tables come first, then the trainable vectors, then all the rest.
  Index matrices_size() const { return matrices_size_; }
  Index trainable_size() const { return trainable_size_; }
  Index size() const { return size_; }

  float* values() const { return values_.floats(); }
  // One of the optimizer's two blocks, which start as zeros.
  float* slot(Index number);
  void clear_slots();

  // Copy one weight between a block and a plain C-order array.
  void pack(Index number, const float* plain, float* block, Workers* workers) const;
  void unpack(Index number, const float* block, float* plain) const;

  // Floats for a kernel's transpose, and writing it.
  Index transposed_size(Index number) const;
  void transpose(Index number, const float* block, float* transposed, Workers* workers) const;

  // Readers share the weights. A writer that waits holds back new readers, or they could keep it out for ever.
  std::shared_lock<std::shared_mutex> reading() const;
  std::unique_lock<std::shared_mutex> writing() const;

 private:
  std::vector<WeightLayout> layouts_;
  Index matrices_size_ = 0, trainable_size_ = 0, size_ = 0;
  Buffer values_, slots_[2];
  mutable std::shared_mutex access_;
  mutable std::atomic<int> waiting_writers_{0};
  std::mutex slots_mutex_;
};

}  // namespace ranvier
