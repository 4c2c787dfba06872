// Where the windows of a convolution or a pooling lie along a row.
#pragma once

#include "ops/settings.hpp"

namespace ranvier {

struct Window {
  Window(const Settings& settings, Index taps, Index spacing)
      : size(taps), stride(settings.whole("stride")), dilation(spacing), reach(times(taps - 1, spacing) + 1) {
    if (settings.holds<std::string>("padding")) {
      same_ = settings.get<std::string>("padding") == "same";
      before_ = settings.get<std::string>("padding") == "causal" ? reach - 1 : 0;
    } else if (settings.holds<double>("padding")) {
      before_ = after_ = settings.whole("padding", 0);
    } else {
      const auto& pair = settings.get<std::vector<Index>>("padding");
      const auto in_range = [](Index zeros) { return zeros >= 0 && zeros <= kMaxSetting; };
      require(pair.size() == 2 && in_range(pair[0]) && in_range(pair[1]), "the padding is out of range");
      before_ = pair[0];
      after_ = pair[1];
    }
  }

  // How many windows a row of `length` steps has.
  Index count(Index length) const {
    if (same_) return divide_up(length, stride);
    const Index spare = before_ + length + after_ - reach;
    return spare < 0 ? 0 : spare / stride + 1;
  }

  // As `count`, but refuses a row that has none.
  Index checked_count(Index length) const {
    if (count(length) > 0) return count(length);
    refuse(std::to_string(length) + " steps are fewer than the " + std::to_string(reach - before_ - after_) +
           " that it needs");
  }

  // The steps, padding included, that `windows` windows cover.
  Index span(Index windows) const { return (windows - 1) * stride + reach; }

  // The zeros before a row of `length` steps.
  Index lead(Index length) const { return same_ ? std::max<Index>(0, span(count(length)) - length) / 2 : before_; }

  // Whether there is an output for each step, and it sees no later one.
  bool causal() const { return stride == 1 && (same_ ? reach == 1 : before_ == reach - 1 && after_ == 0); }

  bool every_window_meets_the_row() const { return before_ < reach && after_ < reach; }

  Index size, stride, dilation, reach;

 private:
  bool same_ = false;
  Index before_ = 0, after_ = 0;
};

}  // namespace ranvier
