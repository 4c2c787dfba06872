#include "engine/network.hpp"

#include <cmath>
#include <numeric>

#include "engine/threads.hpp"

namespace ranvier {
namespace {

// An update reads and writes several floats per weight, and divides.
constexpr Index kUpdateCost = 6 * kPassCost;

// Calls body(range, is_bias) for the parts of the segments that lie within `window`.
template <class Body>
void each_overlap(std::span<const Segment> segments, Range window, const Body& body) {
  for (const Segment& segment : segments) {
    const Range overlap{std::max(segment.range.begin, window.begin), std::min(segment.range.end, window.end)};
    if (overlap.size() > 0) body(overlap, segment.is_bias);
  }
}

}  // namespace

Network::Network(Shapes inputs, std::vector<Node> nodes, std::vector<WeightLayout> layouts, std::vector<Index> outputs,
                 std::uint64_t seed)
    : weights(std::move(layouts)),
      inputs_(std::move(inputs)),
      nodes_(std::move(nodes)),
      outputs_(std::move(outputs)),
      seed_(seed) {
  const auto all_below = [](const std::vector<Index>& numbers, Index limit) {
    return std::all_of(numbers.begin(), numbers.end(), [=](Index number) { return number >= 0 && number < limit; });
  };
  Index values = std::ssize(inputs_);
  for (const Node& node : nodes_) {
    require(all_below(node.inputs, values) && all_below(node.weights, weights.count()),
            "a node refers to what is not there");
    require(node.output_count >= 1 && node.output_count <= 3, "a node has 1 to 3 outputs");
    values += node.output_count;
  }
  require(!inputs_.empty() && !outputs_.empty() && all_below(outputs_, values), "the graph needs inputs and outputs");
}

PlanPointer Network::plan(Request request) const {
  constexpr std::size_t kMostPlans = 12;
  const std::lock_guard lock(plans_mutex_);
  auto found =
      std::find_if(plans_.begin(), plans_.end(), [&](const PlanPointer& plan) { return plan->request == request; });
  if (found == plans_.end()) {
    require(request.inputs.size() == inputs_.size(), "the model has another number of inputs");
    auto made = std::make_shared<const Plan>(nodes_, weights, std::move(request));
    if (plans_.size() == kMostPlans) plans_.pop_back();
    found = plans_.insert(plans_.end(), std::move(made));
  }
  std::rotate(plans_.begin(), found, found + 1);
  return plans_.front();
}

PlanPointer Network::plan(const Source& source, Request request) const {
  request.inputs = source.shapes;
  for (std::size_t input = 0; input < source.shapes.size(); ++input)
    request.ragged.push_back(source.data.ragged(input));
  return plan(std::move(request));
}

void Network::predict(const Plan& plan, const Data& data, std::span<float* const> outputs,
                      Supervisor* supervisor) const {
  if (data.count == 0) return;
  const auto lock = weights.reading();
  Batch(plan, weights.values(), data.count)
      .run({.data = data, .positions = {0, data.count}, .outputs = outputs}, supervisor);
}

std::vector<Tally> Network::score(const Source& source, std::span<const Objective> objectives, const float* values,
                                  Errand::Care care, Supervisor* supervisor) const {
  const Data& data = source.data;
  require(data.count > 0, "there are no rows");
  const PlanPointer scoring = plan(source, {.targets = values_of(objectives), .scored = true});
  const std::vector<Loss> losses = losses_for(*scoring, data, objectives);
  const auto lock = weights.reading();
  Batch batch(*scoring, values, data.count);
  batch.run({.data = data, .positions = {0, data.count}, .losses = losses, .care = care}, supervisor);
  std::vector<Tally> tallies;
  for (std::size_t target = 0; target < losses.size(); ++target) {
    const Tally tally = batch.tally(target);
    if (!(tally.mass > 0 && std::isfinite(tally.mass))) {
      refuse(data.name("sample_weight", target, losses.size()) + " sums to " + spelled(tally.mass) +
             " over the rows in use");
    }
    tallies.push_back({tally.loss / tally.mass, tally.mass});
  }
  return tallies;
}

double Network::evaluate(const Source& source, std::span<const Objective> objectives, const float* values,
                         Supervisor* supervisor) const {
  double total = 0;
  for (const Tally& tally : score(source, objectives, values, Errand::kChecking, supervisor)) total += tally.loss;
  return total;
}

float* Network::block_for(Index block, Index weight) {
  require(block == 0 || weights[weight].trainable, "only trainable weights have optimizer state");
  return block == 0 ? weights.values() : weights.slot(block - 1);
}

void Network::read(Index block, const std::map<Index, float*>& arrays) {
  const auto lock = weights.reading();
  for (const auto& [weight, array] : arrays) weights.unpack(weight, block_for(block, weight), array);
}

void Network::write(Index block, const std::map<Index, const float*>& arrays) {
  const auto lock = weights.writing();
  Index work = 0;
  for (const auto& [weight, array] : arrays) work += weights[weight].size * kPassCost;
  Team::form(work < 4 * kWorthSharing ? 1 : thread_count(), static_cast<double>(work), nullptr, [&](Team& team) {
    for (const auto& [weight, array] : arrays) weights.pack(weight, array, block_for(block, weight), &team);
  });
  if (block == 0) ++weights_version;
}

void Network::reset_optimizer() {
  const auto lock = weights.writing();
  weights.clear_slots();
  steps = 0;
}

Blocks Network::blocks_for(const Optimizer& optimizer) {
  return {{}, weights.values(), {weights.slot(0), optimizer.slot_count() > 1 ? weights.slot(1) : nullptr}, nullptr};
}

void Network::apply(const std::map<Index, const float*>& gradients, const Optimizer& optimizer, double rate) {
  const Index size = weights.trainable_size();
  Workspace workspace(Workspace::bytes_for<float>(static_cast<double>(size)));
  float* const block[] = {workspace.take<float>(size)};
  std::vector<Segment> segments;
  for (const auto& [weight, array] : gradients) {
    const WeightLayout& layout = weights[weight];
    require(layout.trainable, "only trainable weights take gradients");
    if (layout.size != count_of(layout.shape)) std::fill_n(block[0] + layout.offset, layout.size, 0.0F);
    weights.pack(weight, array, block[0], nullptr);
    segments.push_back({{layout.offset, layout.offset + layout.size}, layout.role == Role::kVector});
  }
  Blocks blocks = blocks_for(optimizer);
  blocks.gradients = block;
  const Index work = size * kUpdateCost;
  Team::form(work < 4 * kWorthSharing ? 1 : thread_count(), static_cast<double>(work), nullptr, [&](Team& team) {
    const auto lock = weights.writing();
    if (!update(team, optimizer, optimizer.step(rate, steps + 1), blocks, segments)) {
      throw Diverged("this step would make weights infinite, so those keep their values; lower the learning rate");
    }
  });
}

bool Network::update(Team& team, const Optimizer& optimizer, Optimizer::Step step, Blocks blocks,
                     std::span<const Segment> segments) {
  const Index size = weights.trainable_size();
  if (optimizer.clip_norm() > 0) {
    // The parts follow from the size alone, so the norm does not depend on who is there to help.
    constexpr Index kMostParts = 32;
    const Index parts = std::clamp<Index>(size * 2 * kPassCost / kWorthSharing, 1, kMostParts);
    double squares[kMostParts] = {};
    split(&team, size * 2 * kPassCost, parts, 1, [&](Range mine) {
      for (Index part = mine.begin; part < mine.end; ++part) {
        each_overlap(segments, share(size, part, parts, kLine),
                     [&](Range range, bool) { squares[part] += gather_gradients(blocks.gradients, range); });
      }
    });
    const double norm = std::sqrt(std::accumulate(squares, squares + parts, 0.0));
    if (!std::isfinite(norm)) return false;
    step.gradient_scale = static_cast<float>(std::min(1.0, optimizer.clip_norm() / (norm + 1e-6)));
    blocks.gradients = blocks.gradients.first(1);
  }
  std::atomic<bool> finite = true;
  split(&team, size * kUpdateCost, size, kLine, [&](Range window) {
    each_overlap(segments, window, [&](Range range, bool is_bias) {
      if (!optimizer.update(step, blocks, range, is_bias)) finite = false;
    });
  });
  ++steps;
  ++weights_version;
  return finite;
}

std::vector<Index> values_of(std::span<const Objective> objectives) {
  std::vector<Index> values;
  for (const Objective& objective : objectives) values.push_back(objective.value);
  return values;
}

std::vector<Loss> losses_for(const Plan& plan, const Data& data, std::span<const Objective> objectives) {
  require(data.y.size() == objectives.size(), "each loss needs a y");
  std::vector<Loss> losses;
  losses.reserve(objectives.size());
  for (std::size_t i = 0; i < objectives.size(); ++i) {
    losses.emplace_back(objectives[i], plan.values[objectives[i].value].shape, data.y[i].row_size());
  }
  return losses;
}

}  // namespace ranvier
