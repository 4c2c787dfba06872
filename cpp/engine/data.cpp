#include "engine/data.hpp"

#include "kernels/arrays.hpp"

namespace ranvier {
namespace {

template <class Item>
RANVIER_INLINE float* convert(const std::byte* from, Index stride, Index count, float* __restrict to) {
  const auto* items = reinterpret_cast<const Item*>(from);
  if (stride != sizeof(Item)) {
    for (Index i = 0; i < count; ++i) to[i] = static_cast<float>(*reinterpret_cast<const Item*>(from + i * stride));
  } else if constexpr (std::is_same_v<Item, float>) {
    copy(to, items, count);
  } else {
    for (Index i = 0; i < count; ++i) to[i] = static_cast<float>(items[i]);
  }
  return to + count;
}

}  // namespace

ArrayView::ArrayView(const void* data, Type type, Index row_stride, std::span<const Index> shape, std::span<const Index> strides)
    : data_(static_cast<const std::byte*>(data)), type_(type), row_stride_(row_stride), size_(count_of(shape)) {
  require(std::ssize(shape) <= kMaxAxes, "an array has too many axes");
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (rank_ == 0 || strides_[rank_ - 1] != strides[axis] * shape[axis]) sizes_[rank_++] = 1;
    sizes_[rank_ - 1] *= shape[axis];
    strides_[rank_ - 1] = strides[axis];
  }
  if (rank_ == 0) sizes_[rank_++] = 1;
}

template <class Item>
float* ArrayView::read_axis(const std::byte* from, Index axis, float* to) const {
  for (Index i = 0; i < sizes_[axis]; ++i, from += strides_[axis]) {
    to = axis + 2 == rank_ ? convert<Item>(from, strides_[axis + 1], sizes_[axis + 1], to) : read_axis<Item>(from, axis + 1, to);
  }
  return to;
}

template <class Item>
void ArrayView::read_as(const Index* numbers, Index rows, float* to) const {
  constexpr Index kAhead = 8;  // shuffled rows are ones that the processor cannot foresee
  const Index stride = strides_[0], size = size_, row_stride = row_stride_;
  const std::byte* data = data_;
  for (Index row = 0; row < rows; ++row) {
    if (row + kAhead < rows) __builtin_prefetch(data + numbers[row + kAhead] * row_stride);
    const std::byte* from = data + numbers[row] * row_stride;
    to = rank_ == 1 ? convert<Item>(from, stride, size, to) : read_axis<Item>(from, 0, to);
  }
}

void ArrayView::read(const Index* numbers, Index rows, float* to) const {
  static constexpr void (ArrayView::*kReaders[])(const Index*, Index, float*) const = {
      &ArrayView::read_as<float>,         &ArrayView::read_as<double>,        &ArrayView::read_as<std::int8_t>,
      &ArrayView::read_as<std::int16_t>,  &ArrayView::read_as<std::int32_t>,  &ArrayView::read_as<std::int64_t>,
      &ArrayView::read_as<std::uint8_t>,  &ArrayView::read_as<std::uint16_t>, &ArrayView::read_as<std::uint32_t>,
      &ArrayView::read_as<std::uint64_t>};
  (this->*kReaders[type_])(numbers, rows, to);
}

std::string Data::name(const char* stem, std::size_t index, std::size_t of) const {
  return std::string(label) + stem + (of > 1 ? "[" + std::to_string(index) + "]" : "");
}

}  // namespace ranvier
