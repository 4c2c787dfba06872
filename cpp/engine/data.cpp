#include "engine/data.hpp"

#include "kernels/arrays.hpp"

namespace ranvier {
namespace {

template <class Item>
float* convert(const std::byte* from, Index stride, Index count, float* __restrict to) {
  const auto* items = reinterpret_cast<const Item*>(from);
  if (stride != sizeof(Item) || !std::is_floating_point_v<Item>) {
    for (Index i = 0; i < count; ++i) to[i] = static_cast<float>(*reinterpret_cast<const Item*>(from + i * stride));
  } else if constexpr (std::is_same_v<Item, float>) {
    copy(to, items, count);
  } else {
    for (Index i = 0; i < count; ++i) to[i] = static_cast<float>(items[i]);
  }
  return to + count;
}

}  // namespace

ArrayView::ArrayView(const void* data, Type type, Index row_stride, std::span<const Index> shape,
                     std::span<const Index> strides)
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

// Counts through the outer axes like an odometer.
float* ArrayView::read_row(Converter converter, const std::byte* from, float* to) const {
  Index position[kMaxAxes] = {};
  for (const float* end = to + size_; to < end;) {
    to = converter(from, strides_[rank_ - 1], sizes_[rank_ - 1], to);
    for (Index axis = rank_ - 2; axis >= 0; --axis) {
      from += strides_[axis];
      if (++position[axis] < sizes_[axis]) break;
      from -= strides_[axis] * std::exchange(position[axis], 0);
    }
  }
  return to;
}

void ArrayView::prefetch(const Index* numbers, Index rows) const {
  asm volatile("");  // GCC drops calls to a function that only prefetches
  const Index stride = strides_[rank_ - 1], last = std::min(sizes_[rank_ - 1] - 1, 4 * kLine);
  for (Index row = 0; row < rows; ++row) {
    const std::byte* from = data_ + numbers[row] * row_stride_;
    for (Index item = 0; item < last; item += kLine) __builtin_prefetch(from + item * stride);
    __builtin_prefetch(from + last * stride);
  }
}

void ArrayView::read(const Index* numbers, Index rows, float* to) const {
  static constexpr Converter kConverters[] = {convert<float>,        convert<double>,        convert<std::int8_t>,
                                              convert<std::int16_t>, convert<std::int32_t>,  convert<std::int64_t>,
                                              convert<std::uint8_t>, convert<std::uint16_t>, convert<std::uint32_t>,
                                              convert<std::uint64_t>};
  const Converter converter = kConverters[type_];
  constexpr Index kAhead = 32;
  const Index stride = strides_[0], size = size_, row_stride = row_stride_;
  const std::byte* data = data_;
  const auto breaks = [](Index number, Index next) { return next != number + 1; };
  if (rank_ == 1 && (size == 1 || row_stride == size * stride) &&
      std::adjacent_find(numbers, numbers + rows, breaks) == numbers + rows) {
    converter(data + numbers[0] * row_stride, size == 1 ? row_stride : stride, rows * size, to);
    return;
  }
  for (Index row = 0; row < rows; ++row) {
    if (row % kAhead == 0) prefetch(numbers + row, std::min(kAhead, rows - row));
    const std::byte* from = data + numbers[row] * row_stride;
    to = rank_ == 1 ? converter(from, stride, size, to) : read_row(converter, from, to);
  }
}

std::string Data::name(const char* stem, std::size_t index, std::size_t of) const {
  std::string text = std::string(label).append(stem);
  return of > 1 ? text.append("[").append(std::to_string(index)).append("]") : text;
}

}  // namespace ranvier
