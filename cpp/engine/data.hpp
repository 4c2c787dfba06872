// Users' arrays, read where they lie: any real type, any strides, any choice of rows.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/settings.hpp"

namespace ranvier {

class ArrayView {
 public:
  enum Type : std::uint8_t { kFloat32, kFloat64, kInt8, kInt16, kInt32, kInt64, kUint8, kUint16, kUint32, kUint64 };

  ArrayView() = default;
  // `shape` and `strides` (in bytes) describe one row.
  ArrayView(const void* data, Type type, Index row_stride, std::span<const Index> shape,
            std::span<const Index> strides);

  bool present() const { return data_ != nullptr; }
  Index row_size() const { return size_; }

  // Converts the numbered rows to dense float32 rows.
  void read(const Index* numbers, Index rows, float* to) const;
  // Starts to fetch the beginning of each of these rows: the processor cannot foresee shuffled ones.
  void prefetch(const Index* numbers, Index rows) const;

 private:
  using Converter = float* (*)(const std::byte* from, Index stride, Index count, float* to);
  float* read_row(Converter converter, const std::byte* from, float* to) const;

  const std::byte* data_ = nullptr;
  Type type_ = kFloat32;
  Index row_stride_ = 0, size_ = 1;
  Index rank_ = 0;  // once axes that continue one another are joined
  Index sizes_[kMaxAxes]{}, strides_[kMaxAxes]{};
};

// All arrays have `array_rows` rows.
struct Data {
  std::span<const ArrayView> x{}, y{}, weights{};  // weights has an entry, maybe not present, for each y
  std::span<const std::int64_t* const> lengths{};  // empty, or an entry, maybe null, for each x
  Index array_rows = 0;
  // The rows in use: `count` of those listed, or if none are, from `first` on.
  const std::int64_t* listed = nullptr;
  Index first = 0, count = 0;
  std::string_view label{};

  bool ragged(std::size_t input) const { return !lengths.empty() && lengths[input] != nullptr; }

  // An array's name in messages, such as "validation x[1]".
  std::string name(const char* stem, std::size_t index, std::size_t of) const;
};

}  // namespace ranvier
