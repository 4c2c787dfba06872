#include "engine/weights.hpp"

#include <thread>

#include "kernels/arrays.hpp"
#include "kernels/matrix.hpp"

namespace ranvier {
namespace {

struct KernelShape {
  explicit KernelShape(const Shape& shape)
      : outputs(shape.back()),
        rows(count_of(shape) / outputs),
        inputs(shape.size() > 1 ? shape.end()[-2] : 1),
        taps(rows / inputs) {}
  Index outputs, rows, inputs, taps;
};

int group_of(const WeightLayout& layout) { return !layout.trainable ? 2 : layout.role == Role::kVector ? 1 : 0; }

}  // namespace

Weights::Weights(std::vector<WeightLayout> layouts) : layouts_(std::move(layouts)) {
  double bytes = 0;
  for (WeightLayout& layout : layouts_) {
    check_shape(layout.shape);
    const KernelShape kernel(layout.shape);
    layout.size = round_up(
        layout.role == Role::kKernel ? packed_size(kernel.rows, kernel.outputs) : count_of(layout.shape), kLine);
    bytes += static_cast<double>(layout.size) * sizeof(float);
  }
  // Whoever sets or reads the weights holds a second copy.
  require_memory(2 * bytes, "the weights and one copy of them");
  for (int group = 0; group < 3; ++group) {
    for (WeightLayout& layout : layouts_) {
      if (group_of(layout) == group) layout.offset = std::exchange(size_, size_ + layout.size);
    }
    if (group < 2) (group == 0 ? matrices_size_ : trainable_size_) = size_;
  }
  values_ = Buffer::zeros(size_, "the weights");
}

float* Weights::slot(Index number) {
  require(number == 0 || number == 1, "an optimizer has two slots");
  const std::lock_guard lock(slots_mutex_);
  if (slots_[number].data() == nullptr) slots_[number] = Buffer::zeros(trainable_size_, "the optimizer's state");
  return slots_[number].floats();
}

void Weights::clear_slots() {
  const std::lock_guard lock(slots_mutex_);
  for (const Buffer& slot : slots_) {
    if (slot.data() != nullptr) zero(slot.floats(), trainable_size_);
  }
}

void Weights::pack(Index number, const float* plain, float* block, Workers* workers) const {
  const WeightLayout& layout = (*this)[number];
  const KernelShape kernel(layout.shape);
  float* to = block + layout.offset;
  if (layout.role == Role::kKernel) {
    split(workers, layout.size * kPassCost, kernel.outputs, kPanel, [&](Range columns) {
      copy_matrix(Matrix::packed(to + columns.begin * kernel.rows, kernel.rows, columns.size()),
                  {plain + columns.begin, kernel.outputs}, kernel.rows, columns.size());
    });
  } else {
    copy(to, plain, kernel.rows * kernel.outputs);
  }
}

void Weights::unpack(Index number, const float* block, float* plain) const {
  const WeightLayout& layout = (*this)[number];
  const KernelShape kernel(layout.shape);
  const float* from = block + layout.offset;
  if (layout.role == Role::kKernel) {
    copy_matrix({plain, kernel.outputs}, ConstMatrix::packed(from, kernel.rows, kernel.outputs), kernel.rows,
                kernel.outputs);
  } else {
    copy(plain, from, kernel.rows * kernel.outputs);
  }
}

Index Weights::transposed_size(Index number) const {
  const KernelShape kernel((*this)[number].shape);
  return round_up(packed_size(kernel.taps * kernel.outputs, kernel.inputs), kLine);
}

void Weights::transpose(Index number, const float* block, float* transposed, Workers* workers) const {
  const WeightLayout& layout = layouts_[number];
  const KernelShape kernel(layout.shape);
  const ConstMatrix from = ConstMatrix::packed(block + layout.offset, kernel.rows, kernel.outputs);
  const Matrix to = Matrix::packed(transposed, kernel.taps * kernel.outputs, kernel.inputs);
  split(workers, layout.size * 2 * kPassCost, kernel.inputs, kPanel, [&](Range inputs) {
    for (Index tap = 0; tap < kernel.taps; ++tap) {
      transpose_matrix(to.from_row(tap * kernel.outputs), from.from_row(tap * kernel.inputs), inputs, kernel.outputs);
    }
  });
}

std::shared_lock<std::shared_mutex> Weights::reading() const {
  while (waiting_writers_.load(std::memory_order_relaxed) > 0)
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  return std::shared_lock(access_);
}

std::unique_lock<std::shared_mutex> Weights::writing() const {
  std::unique_lock lock(access_, std::try_to_lock);
  if (!lock.owns_lock()) {
    ++waiting_writers_;
    lock.lock();
    --waiting_writers_;
  }
  return lock;
}

}  // namespace ranvier
