#include "engine/batch.hpp"

#include <cmath>
#include <limits>

#include "engine/threads.hpp"

namespace ranvier {
namespace {

static_assert(std::is_trivially_destructible_v<Pass>);

// Beyond this many weights, a gradient block per slice pushes them out of the last-level cache.
constexpr double kWeightsInCache = 1 << 20;

// Rows at a time. Few keep the values in cache from layer to layer and until backward; many repay fetching the weights.
Index chunk_rows(const Plan& plan) {
  constexpr Index kCached = 1 << 16, kMostForWeights = 1 << 22, kMostForPreference = 1 << 24;  // floats
  const Index budget = std::clamp(2 * plan.weights.size(), kCached, kMostForWeights);
  const Index preferred = std::min(plan.preferred_rows, std::max<Index>(4, kMostForPreference / plan.row_size));
  return std::max(preferred, budget / plan.row_size);
}

}  // namespace

Batch::Cut Batch::cut(const Plan& plan, Index rows) {
  const double work = plan.work * static_cast<double>(rows) * (plan.request.backward ? 3 : 1);
  const auto weights = static_cast<double>(plan.weights.size());
  Cut cut{1, 1, 1};
  if (forced_slices() > 0) {
    cut.threads = thread_count();
    cut.slices = std::min(forced_slices(), rows);
  } else if (work + weights * kPassCost >= 2 * kWorthSharing) {
    cut.threads = thread_count();
    // Each slice fetches all the weights; in training it also transposes them and hands over a gradient.
    const double least_work = kWorthSharing + weights * (!plan.request.backward      ? 16
                                                         : weights < kWeightsInCache ? 64
                                                                                     : 1024);
    cut.slices =
        std::clamp<Index>(static_cast<Index>(std::min(work / least_work, static_cast<double>(rows))), 1, cut.threads);
    if (cut.slices > 1) {
      cut.threads = cut.slices;
    } else if (plan.largest_work * static_cast<double>(std::max<Index>(rows, 2)) < kWorthSharing &&
               !(plan.request.backward && weights * kPassCost > kWorthSharing)) {
      cut.threads = 1;
    }
  }
  const Index slice = cut.slices == 1 ? rows : divide_up(rows, cut.slices);
  cut.capacity = slice == 1 || plan.stages.size() > 1 ? slice : std::min(slice, chunk_rows(plan));
  return cut;
}

Batch::Batch(const Plan& plan, const float* weights, Index rows)
    : plan_(plan),
      cut_(cut(plan, rows)),
      workspace_(static_cast<double>(cut_.slices) *
                     (Pass::bytes_for(plan, cut_.capacity) + Workspace::bytes_for<Pass>(2)) +
                 Workspace::bytes_for<double>(2 * static_cast<double>(plan.meeting_size))),
      totals_(workspace_.take<double>(2 * plan.meeting_size)),
      gradients_(workspace_.take<float*>(cut_.slices)),
      passes_(workspace_.take<Pass>(cut_.slices)) {
  for (Index slice = 0; slice < cut_.slices; ++slice) {
    gradients_[slice] =
        std::construct_at(passes_ + slice, plan, weights, cut_.capacity, totals_, workspace_)->gradients();
  }
}

void Batch::run(Team& team, const Errand& errand) {
  const Index rows = errand.positions.size();
  used_ = std::min(cut_.slices, rows);
  for (std::size_t stage = 0; stage < plan_.stages.size(); ++stage) {
    if (used_ == 1) {
      passes_[0].run(errand, stage, errand.positions, team.size() > 1 ? &team : nullptr, team);
    } else if (errand.losses.empty() && plan_.stages.size() == 1 && rows > used_ * cut_.capacity) {
      // Nothing is summed over rows, so a faster core may take more of them.
      const Index chunk = divide_up(rows, round_up(divide_up(rows, cut_.capacity), used_));
      std::atomic<Index> next = errand.positions.begin;
      team.run(used_, [&](Index slice) {
        for (Index first = 0; (first = next.fetch_add(chunk)) < errand.positions.end;) {
          passes_[slice].run(errand, stage, {first, std::min(errand.positions.end, first + chunk)}, nullptr, team);
        }
      });
    } else {
      team.run(used_, [&](Index slice) {
        const Range part = share(rows, slice, used_);
        passes_[slice].run(errand, stage, {errand.positions.begin + part.begin, errand.positions.begin + part.end},
                           nullptr, team);
      });
    }
    if (stage + 1 == plan_.stages.size()) break;
    const Plan::Instruction survey = plan_.stages[stage].back();
    const Plan::Step& step = plan_.steps[survey.step];
    const Index size = step.op->meeting_size;
    double* totals = totals_ + 2 * step.meeting + (survey.kind == Plan::Instruction::kSurveyBackward ? size : 0);
    std::fill_n(totals, size, 0.0);
    for (Index slice = 0; slice < used_; ++slice) {
      for (Index i = 0; i < size; ++i) totals[i] += passes_[slice].sums()[step.meeting + i];
    }
  }
}

void Batch::run(const Errand& errand, Supervisor* supervisor) {
  const double work = plan_.work * static_cast<double>(errand.positions.size());
  Team::form(cut_.threads, work, supervisor, [&](Team& team) { run(team, errand); });
}

Tally Batch::tally(std::size_t target) const {
  Tally total{};
  for (Index slice = 0; slice < used_; ++slice) {
    total.loss += passes_[slice].tally(target).loss;
    total.mass += passes_[slice].tally(target).mass;
  }
  return total;
}

void Batch::commit_statistics(float* weights) const {
  if (plan_.stages.size() == 1) return;
  for (const Plan::Step& step : plan_.steps) {
    for (Index i = 0; step.meeting != kNone && i < std::ssize(step.node->weights); ++i) {
      const WeightLayout& layout = plan_.weights[step.node->weights[i]];
      if (layout.role == Role::kStatistic) step.op->commit(totals_ + 2 * step.meeting, i, weights + layout.offset);
    }
  }
}

void Batch::clear_gradients() {
  for (Index slice = 0; slice < cut_.slices; ++slice)
    std::fill_n(gradients_[slice], plan_.weights.trainable_size(), 0.0F);
}

}  // namespace ranvier
