// Shapes and settings as they come from Python, read with every bound checked.
#pragma once

#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "simd/index.hpp"

namespace ranvier {

// The shape of one row.
using Shape = std::vector<Index>;

inline constexpr Index kMaxAxes = 6;
inline constexpr Index kMaxSetting = (Index{1} << 31) - 1;

// Products of sizes. They throw far below overflow, and far above any machine's memory.
Index times(Index a, Index b);
Index count_of(std::span<const Index> sizes);

// Throws unless there are 1 to kMaxAxes positive sizes.
void check_shape(const Shape& shape);

std::string spelled(const Shape& shape);
std::string spelled(double number);

// Throws std::invalid_argument, which Python sees as ValueError.
[[noreturn]] void refuse(const std::string& cause);

inline void require(bool holds, const char* cause) {
  if (!holds) refuse(cause);
}

class Settings {
 public:
  using Values = std::map<std::string, std::variant<double, std::string, std::vector<Index>>>;
  explicit Settings(Values values) : values_(std::move(values)) {}

  template <class Type>
  bool holds(const std::string& name) const {
    const auto found = values_.find(name);
    return found != values_.end() && std::holds_alternative<Type>(found->second);
  }

  template <class Type>
  const Type& get(const std::string& name) const {
    if (!holds<Type>(name)) refuse("the setting " + name + " is missing");
    return std::get<Type>(values_.at(name));
  }

  Index whole(const std::string& name, Index least = 1) const;
  float number(const std::string& name) const { return static_cast<float>(get<double>(name)); }
  bool flag(const std::string& name) const { return get<double>(name) != 0; }

  // The position in `shape` of the setting "axis", which counts the rows as 0 and may be negative.
  Index axis(const Shape& shape) const;

 private:
  Values values_;
};

}  // namespace ranvier
