// How a kernel asks for more threads without knowing where they come from.
#pragma once

#include <algorithm>

#include "simd/index.hpp"

namespace ranvier {

// A borrowed callable. Unlike std::function it never allocates.
template <class... Arguments>
class Callback {
 public:
  template <class Callable>
  Callback(const Callable& callable)
      : callable_(&callable),
        call_([](const void* self, Arguments... arguments) { (*static_cast<const Callable*>(self))(arguments...); }) {}
  void operator()(Arguments... arguments) const { call_(callable_, arguments...); }

 private:
  const void* callable_;
  void (*call_)(const void*, Arguments...);
};

class Workers {
 public:
  virtual ~Workers() = default;
  virtual Index size() const = 0;
  // Calls task(0) ... task(count - 1), side by side where it can, and returns when all are done.
  virtual void run(Index count, Callback<Index> task) = 0;
};

struct Range {
  Index begin, end;
  Index size() const { return end - begin; }
};

// The part-th of `parts` nearly equal shares of [0, size), cut at multiples of `unit`.
inline Range share(Index size, Index part, Index parts, Index unit = 1) {
  if (parts == 1) return {0, size};
  const Index units = divide_up(size, unit);
  const auto cut = [&](Index at) {
    const Index position = divide_up(units * at, parts) * unit;
    return position < size ? position : size;
  };
  return {cut(part), cut(part + 1)};
}

// Multiply-adds below which sharing a job between threads costs more than it saves: about 3 microseconds' worth.
inline constexpr Index kWorthSharing = 400'000;

// A pass over memory takes as long, per float, as this many multiply-adds.
inline constexpr Index kPassCost = 8;

// How many threads a job of `work` multiply-adds repays. `workers` may be null.
inline Index parts_for(const Workers* workers, Index work) {
  return workers == nullptr ? 1 : std::clamp<Index>(2 * work / kWorthSharing, 1, workers->size());
}

// Calls body(range) on shares of [0, size) that are cut at multiples of `unit`, side by side if the work repays it.
template <class Body>
inline void split(Workers* workers, Index work, Index size, Index unit, const Body& body) {
  const Index parts = std::min(parts_for(workers, work), divide_up(size, unit));
  if (workers == nullptr || parts <= 1) {
    body(Range{0, size});
  } else {
    workers->run(parts, [&](Index part) { body(share(size, part, parts, unit)); });
  }
}

}  // namespace ranvier
