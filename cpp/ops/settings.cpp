#include "ops/settings.hpp"

#include <algorithm>
#include <cstdio>

namespace ranvier {

Index times(Index a, Index b) {
  constexpr Index kMaxCount = Index{1} << 42;
  if (b > 0 && a > kMaxCount / b)
    refuse(spelled(static_cast<double>(a) * static_cast<double>(b)) + " values are too many");
  return a * b;
}

Index count_of(std::span<const Index> sizes) {
  Index count = 1;
  for (const Index size : sizes) count = times(count, size);
  return count;
}

void check_shape(const Shape& shape) {
  if (shape.empty() || std::ssize(shape) > kMaxAxes || *std::min_element(shape.begin(), shape.end()) < 1) {
    refuse("a row cannot have the shape " + spelled(shape));
  }
  count_of(shape);
}

std::string spelled(const Shape& shape) {
  std::string text = "(";
  for (const Index size : shape) text.append(text.size() == 1 ? "" : ", ").append(std::to_string(size));
  return text.append(shape.size() == 1 ? ",)" : ")");
}

std::string spelled(double number) {
  char text[32];
  static_cast<void>(std::snprintf(text, sizeof text, "%.7g", number));
  return text;
}

void refuse(const std::string& cause) { throw std::invalid_argument(cause); }

Index Settings::whole(const std::string& name, Index least) const {
  const double value = get<double>(name);
  if (!(value >= static_cast<double>(least) && value <= kMaxSetting)) refuse(name + " is out of range");
  return static_cast<Index>(value);
}

Index Settings::axis(const Shape& shape) const {
  const Index given = whole("axis", -kMaxSetting), rank = std::ssize(shape);
  const Index position = given < 0 ? rank + given : given - 1;
  if (position < 0 || position >= rank) refuse("the axis must be 1 to " + std::to_string(rank) + "; 0 is the rows");
  return position;
}

}  // namespace ranvier
