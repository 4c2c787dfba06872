// A graph made concrete for given input shapes: its operations in order, and where each value lies in memory.
// One kind of plan serves fit, predict, vjp and streams.
#pragma once

#include "engine/weights.hpp"

namespace ranvier {

// Values are numbered: the graph's inputs, then the outputs of each node in turn.
struct Node {
  std::string name, kind;
  Settings settings;
  std::vector<Index> inputs;
  Index output_count;
  std::vector<Index> weights;
};

struct Request {
  Shapes inputs{};
  std::vector<bool> ragged{};    // which inputs come with lengths
  std::vector<Index> targets{};  // the values wanted
  bool scored = false;           // each target gets a loss
  bool training = false;
  bool backward = false;
  bool input_gradients = false;
  std::vector<bool> stateful{};  // in a stream, the nodes that see the signal a step at a time

  bool operator==(const Request&) const = default;
};

// Offsets count floats per row: with room for n rows, a value lies n times that far into a pass's memory.
inline constexpr Index kNone = -1;

struct Plan {
  Plan(const std::vector<Node>& nodes, const Weights& layouts, Request asked);

  struct Value {
    Shape shape;
    Index size = 0;
    Index offset = kNone, gradient = kNone;
    Index lengths = kNone;  // the number of its array of lengths
  };

  struct Step {
    const Node* node = nullptr;
    Index number = 0;  // of the node
    OpPointer op{};
    std::vector<Index> outputs{};
    // Where backward writes. A value's second consumer writes elsewhere, and that is then added to the value's
    // gradient.
    std::vector<Index> input_gradients{};
    std::vector<Index> transposes{};  // the kernels that this step is the first to need transposed
    Index saved = kNone, state = kNone, meeting = kNone;
    Index first_tensor = 0, first_weight = 0;
    bool first_writer = false;  // of its weights' gradients
    double work = 0;
  };

  struct Instruction {
    enum Kind : std::uint8_t {
      kLoad,
      kSurveyForward,
      kForward,
      kFinish,
      kSurveyBackward,
      kBackward,
      kReturnGradients
    } kind;
    Index step;
  };

  Request request;
  const Weights& weights;
  std::vector<Value> values;
  std::vector<Step> steps;
  // All slices meet after each stage but the last.
  std::vector<std::vector<Instruction>> stages;
  std::vector<Index> seeds;       // where each target's loss writes its gradient
  std::vector<Index> transposed;  // by weight: its offset among the transposes
  std::vector<Index> untouched;   // trainable weights to which no gradient comes
  Index y = kNone, y_weights = kNone;

  Index row_size = 0, scratch_size = 0, state_size = 0;  // floats per row
  Index fixed_scratch_size = 0, transposed_size = 0, meeting_size = 0;
  Index length_arrays = 0, tensor_count = 0, weight_count = 0;
  Index checked_steps = 0;  // the first so many include all that may refuse their input
  Index preferred_rows = 1;
  double work = 0,
         largest_work =
             0;  // multiply-adds per row going forward: in all, and of the largest piece that threads can share

 private:
  class Layout;
  void build_steps(const std::vector<Node>& nodes);
  Step make_step(const Node& node, Index number, Index first_output);
  void absorb_relus();
  void lay_out_forward(Layout& layout);
  std::vector<bool> lay_out_backward(Layout& layout);
  void write_program(const std::vector<bool>& goes_back);
};

// Rethrows a refusal with the layer's name before it.
template <class Body>
auto in_layer(const Node& node, const Body& body) {
  try {
    return body();
  } catch (const std::invalid_argument& error) {
    refuse("layer " + node.name + ": " + error.what());
  }
}

}  // namespace ranvier
