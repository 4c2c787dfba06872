#include "bindings/arrays.hpp"

#include <bit>

namespace ranvier::bindings {
namespace {

static_assert(std::is_same_v<py::ssize_t, Index>);

bool aligned(const py::array& array) { return (array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) != 0; }

std::optional<ArrayView::Type> type_of(const py::dtype& dtype) {
  constexpr char kForeignOrder = std::endian::native == std::endian::little ? '>' : '<';
  const auto bytes = static_cast<std::size_t>(dtype.itemsize());
  if (dtype.byteorder() == kForeignOrder || bytes > 8) return {};
  const int rank = std::countr_zero(bytes);
  if (dtype.kind() == 'f' && bytes >= 4) return bytes == 4 ? ArrayView::kFloat32 : ArrayView::kFloat64;
  if (dtype.kind() == 'i') return static_cast<ArrayView::Type>(ArrayView::kInt8 + rank);
  if (dtype.kind() == 'u' || dtype.kind() == 'b') return static_cast<ArrayView::Type>(ArrayView::kUint8 + rank);
  return {};
}

}  // namespace

std::optional<ArrayView> view_of(const py::array& array, bool has_rows) {
  const std::optional<ArrayView::Type> type = type_of(array.dtype());
  const Index skipped = has_rows ? 1 : 0;
  if (!type || !aligned(array) || array.ndim() < skipped) return {};
  const auto rank = static_cast<std::size_t>(array.ndim() - skipped);
  return ArrayView(array.data(), *type, has_rows ? array.strides()[0] : 0, {array.shape() + skipped, rank},
                   {array.strides() + skipped, rank});
}

const float* floats_of(const Floats& array, Index size) {
  require(array.size() == size && aligned(array), "an array has the wrong size, or is not aligned");
  return array.data();
}

Floats new_array(Index rows, const Shape& shape) {
  require_memory(static_cast<double>(std::max<Index>(rows, 1)) * static_cast<double>(count_of(shape)) * sizeof(float),
                 "the result");
  // NumPy's own constructor, since pybind11's would allocate twice for the shape and strides.
  Py_intptr_t sizes[kMaxAxes + 1] = {rows};
  const int lead = rows == kNone ? 0 : 1;
  std::copy(shape.begin(), shape.end(), sizes + lead);
  const auto& numpy = py::detail::npy_api::get();
  PyObject* array =
      numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, py::dtype::of<float>().release().ptr(),
                                  lead + static_cast<int>(shape.size()), sizes, nullptr, nullptr, 0, nullptr);
  if (array == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<Floats>(array);
}

HeldSource::HeldSource(std::vector<py::array> x, std::vector<std::optional<Integers>> lengths, std::vector<py::array> y,
                       std::vector<std::optional<py::array>> weights, std::optional<Integers> listed, Index first,
                       Index count, std::string label)
    : label_(std::move(label)) {
  require(!x.empty() && x[0].ndim() > 0 && lengths.size() == x.size() && weights.size() == y.size(),
          "the arrays do not pair up");
  data.array_rows = x[0].shape(0);
  const auto integers = [&](const Integers& array, Index size) {
    require(array.size() == size && aligned(array), "lengths or rows has the wrong size");
    held_.push_back(array);
    return array.data();
  };
  for (std::size_t i = 0; i < x.size(); ++i) {
    x_.push_back(hold(x[i]));
    shapes.emplace_back(x[i].shape() + 1, x[i].shape() + x[i].ndim());
    const std::optional<Integers>& steps = lengths[i];
    lengths_.push_back(steps ? integers(*steps, data.array_rows) : nullptr);
  }
  for (std::size_t i = 0; i < y.size(); ++i) {
    y_.push_back(hold(y[i]));
    const std::optional<py::array>& given = weights[i];
    weights_.push_back(given ? hold(*given) : ArrayView());
    require(!given || weights_[i].row_size() == y_[i].row_size(), "the weights must have y's shape");
  }
  require(first >= 0 && count >= 0 && (listed || count <= data.array_rows - first), "the rows are out of range");
  data = {x_,    y_,    weights_, lengths_, data.array_rows, listed ? integers(*listed, count) : nullptr,
          first, count, label_};
}

ArrayView HeldSource::hold(const py::array& array) {
  const std::optional<ArrayView> view = view_of(array);
  if (!view || array.shape(0) != data.array_rows) refuse("the arrays must be real, aligned and of equally many rows");
  held_.push_back(array);
  return *view;
}

}  // namespace ranvier::bindings
