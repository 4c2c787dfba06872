// What an operation is, and what the engine hands it.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/workers.hpp"
#include "ops/settings.hpp"

namespace ranvier {

// One input or output: dense rows, one after the other. It may be read up to a vector past its end.
struct Tensor {
  float* value;
  float* gradient;       // null if nobody needs it; backward may overwrite that of an output
  const Index* lengths;  // steps per row, or null; beyond them the engine keeps values and gradients at zero

  Index length(Index row, Index full) const { return lengths == nullptr ? full : lengths[row]; }
};

// A kernel (..., inputs, outputs) is stored as a packed matrix of `outputs` columns; any other weight is plain.
enum class Role : std::uint8_t { kKernel, kTable, kVector, kStatistic };

struct WeightSpec {
  std::string name;
  Shape shape;
  Role role;
  bool feeds_back = false;  // backward needs its transpose even if no input needs a gradient
};

struct Weight {
  const float* value;
  float* gradient;          // laid out like the value; null if frozen
  const float* transposed;  // of a kernel: packed, with each tap's (outputs, inputs) one below the other
};

// Lets a long call be interrupted: `check` throws if it should end.
class Watch {
 public:
  virtual ~Watch() = default;
  virtual void check() = 0;
};

// Looks at the watch once per millisecond or so of work.
struct Pulse {
  Watch* watch = nullptr;
  double work = 0;

  void advance(double multiply_adds) {
    work += multiply_adds;
    if (work < 1e8) return;
    work = 0;
    watch->check();
  }
};

// One run of an operation on some rows.
struct Call {
  Index rows;
  std::span<const Tensor> in, out;
  const Weight* weights;
  float* saved;    // from forward to backward; null if no backward follows
  float* scratch;  // for this run alone
  float* state;    // in a stream, what each row keeps from step to step; else null
  Index state_stride;
  double* sums;          // what this slice brings to a meeting
  const double* totals;  // the sums of all slices: those of the forward meeting, then those of the backward one
  Workers* workers;      // null unless other threads are idle
  Pulse* pulse;
  const Index* row_numbers;  // in the user's arrays, for messages
  Index first_row;           // in the batch
  std::uint64_t key;         // of this step's and this node's random bits
  bool training;
  bool accumulate;  // add to the weights' gradients; if false they hold garbage
  bool alone;       // the user gave just one row
};

// An operation on inputs of known shapes. Its constructor checks them and fills in the fields.
class Op {
 public:
  virtual ~Op() = default;
  virtual void forward(const Call& call) const = 0;
  // Overwrites the inputs' gradients.
  virtual void backward(const Call& call) const = 0;

  // The steps of the first output for a row of `length` steps; less than 1 if the row is too short.
  virtual Index length_after(Index length) const { return length; }
  // Returns whether the operation takes on a ReLU that follows it.
  virtual bool absorb_relu() { return false; }

  // An operation that needs the whole batch in training first brings `meeting_size` sums to a meeting of all slices.
  virtual void survey_forward(const Call& /*call*/) const {}
  virtual void survey_backward(const Call& /*call*/) const {}
  // Updates the statistic that is weight `which` from the forward totals, once the step is known to be sound.
  virtual void commit(const double* /*totals*/, Index /*which*/, float* /*statistic*/) const {}

  std::vector<Shape> outputs;
  std::vector<WeightSpec> weights;
  std::vector<Index> timed_inputs;  // those whose first axis goes on as the first output's time axis
  bool streams = false;             // can run on one step at a time
  bool checks_values = false;       // may refuse its input, so the data is tried on it before training
  // Floats, per row except for the fixed scratch.
  Index saved_size = 0, scratch_size = 0, fixed_scratch_size = 0, state_size = 0;
  Index meeting_size = 0;
  Index preferred_rows = 1;  // fewer at a time leave the processor idle
  Index turns = 1;           // parts of the work that must follow one another
  double work = 0;           // multiply-adds per row, beyond one pass over the inputs and outputs
};

using OpPointer = std::unique_ptr<Op>;
using Shapes = std::vector<Shape>;

// Throws std::invalid_argument, with the cause, for shapes or settings that the operation cannot take.
OpPointer make_op(const std::string& kind, const Settings& settings, const Shapes& inputs);

// The shape of an operation's only input; and of one that must be (time, channels).
const Shape& only(const Shapes& inputs);
Shape sequence(const Shape& input);

// Sets what lies beyond each row's length to zero.
void zero_tails(float* values, const Index* lengths, Index rows, const Shape& shape);

}  // namespace ranvier
