// NumPy arrays as the engine's views, and back.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <optional>

#include "engine/network.hpp"

namespace ranvier::bindings {

namespace py = pybind11;

using Floats = py::array_t<float, py::array::c_style>;
using Integers = py::array_t<std::int64_t, py::array::c_style>;

// Nothing for an array that the engine cannot read. Without `has_rows`, the whole array is one row.
std::optional<ArrayView> view_of(const py::array& array, bool has_rows = true);

// Throws unless the array is aligned and has exactly this many items.
const float* floats_of(const Floats& array, Index size);

// A new array of `rows` rows; with kNone, of one row and no axis for it.
Floats new_array(Index rows, const Shape& shape);

// New arrays, and pointers to them for the engine.
struct Results {
  std::vector<Floats> arrays;
  std::vector<float*> pointers;

  void add(Index rows, const Shape& shape) {
    pointers.push_back(arrays.emplace_back(new_array(rows, shape)).mutable_data());
  }
};

// A Source that keeps its arrays alive, and has checked that they agree.
class HeldSource : public Source {
 public:
  HeldSource(std::vector<py::array> x, std::vector<std::optional<Integers>> lengths, std::vector<py::array> y,
             std::vector<std::optional<py::array>> weights, std::optional<Integers> listed, Index first, Index count,
             std::string label);
  HeldSource(const HeldSource&) = delete;
  HeldSource& operator=(const HeldSource&) = delete;

 private:
  ArrayView hold(const py::array& array);

  std::vector<py::object> held_;
  std::vector<ArrayView> x_, y_, weights_;
  std::vector<const std::int64_t*> lengths_;
  std::string label_;
};

}  // namespace ranvier::bindings
