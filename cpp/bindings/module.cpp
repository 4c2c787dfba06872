// The extension module. python/ranvier/_builds/core.pyi describes it.
#include "bindings/arrays.hpp"
#include "bindings/interrupts.hpp"
#include "engine/stepper.hpp"
#include "engine/tape.hpp"
#include "engine/threads.hpp"
#include "engine/trainer.hpp"
#include "simd/processor.hpp"

namespace ranvier {
bool all_finite(const float* values, Index size);  // its header needs an instruction set, and this file has none
}

namespace ranvier::bindings {
namespace {

constexpr std::string_view kRoles[] = {"kernel", "table", "vector", "statistic"};

using NodeTuple = std::tuple<std::string, std::string, Settings::Values, std::vector<Index>, Index, std::vector<Index>>;
using WeightTuple = std::tuple<Shape, std::string, bool>;
using ObjectiveTuple = std::tuple<std::string, std::vector<double>, Index>;

// A network with the plan of its last plain prediction, which the GIL guards.
struct BoundNetwork : Network {
  using Network::Network;
  PlanPointer plain_plan;
};

// Python threads take turns at a trainer, whose memory is its own.
struct BoundTrainer : Trainer {
  using Trainer::Trainer;
  std::atomic<bool> busy = false;

  template <class Body>
  auto exclusively(const Body& body, py::handle callback = Py_None) {
    if (busy.exchange(true)) throw std::runtime_error("this trainer is in use");
    const std::unique_ptr<std::atomic<bool>, void (*)(std::atomic<bool>*)> reset(
        &busy, [](std::atomic<bool>* flag) { *flag = false; });
    return released(body, callback);
  }
};

std::vector<Objective> objectives_of(const std::vector<ObjectiveTuple>& tuples) {
  std::vector<Objective> objectives;
  objectives.reserve(tuples.size());
  for (const auto& [name, parameters, value] : tuples) objectives.push_back({name, parameters, value});
  return objectives;
}

py::tuple describe(const std::string& kind, const Settings::Values& settings, const Shapes& inputs) {
  const OpPointer op = make_op(kind, Settings(settings), inputs);
  py::list weights;
  for (const WeightSpec& spec : op->weights)
    weights.append(py::make_tuple(spec.name, spec.shape, kRoles[static_cast<int>(spec.role)]));
  return py::make_tuple(op->outputs, weights);
}

std::unique_ptr<BoundNetwork> make_network(const Shapes& inputs, const std::vector<NodeTuple>& node_tuples,
                                           const std::vector<WeightTuple>& weight_tuples,
                                           const std::vector<Index>& outputs, std::uint64_t seed) {
  std::vector<Node> nodes;
  nodes.reserve(node_tuples.size());
  for (const auto& [name, kind, settings, sources, output_count, weights] : node_tuples) {
    nodes.push_back({name, kind, Settings(settings), sources, output_count, weights});
  }
  std::vector<WeightLayout> layouts;
  for (const auto& [shape, role, trainable] : weight_tuples) {
    const auto* found = std::find(std::begin(kRoles), std::end(kRoles), role);
    require(found != std::end(kRoles), "there is no such role");
    layouts.push_back({shape, static_cast<Role>(found - kRoles), trainable});
  }
  return std::make_unique<BoundNetwork>(inputs, std::move(nodes), std::move(layouts), outputs, seed);
}

std::map<Index, const float*> pointers_to(const Network& network, const std::map<Index, Floats>& arrays) {
  std::map<Index, const float*> pointers;
  for (const auto& [weight, array] : arrays)
    pointers[weight] = floats_of(array, count_of(network.weights[weight].shape));
  return pointers;
}

// Adds an array for each of these weights, and returns them by number.
std::map<Index, float*> room_for_weights(const Network& network, const std::vector<Index>& numbers, Results& results) {
  std::map<Index, float*> pointers;
  for (const Index weight : numbers) {
    results.add(kNone, network.weights[weight].shape);
    require(pointers.emplace(weight, results.pointers.back()).second, "a weight is asked for twice");
  }
  return pointers;
}

Results room_for_targets(const Plan& plan, Index rows) {
  Results results;
  for (const Index target : plan.request.targets) results.add(rows, plan.values[target].shape);
  return results;
}

// The array, if it is NumPy's own class: a subclass may be a masked array.
std::optional<py::array> plain_array(py::handle x) {
  if (Py_TYPE(x.ptr()) != py::detail::npy_api::get().PyArray_Type_) return {};
  return py::reinterpret_borrow<py::array>(x);
}

// The common call, one fitting array in and one out, with the least overhead. Gives None for any other.
py::object predict_plain(BoundNetwork& network, py::handle x) {
  const std::optional<py::array> array = plain_array(x);
  const Shape& declared = network.inputs()[0];
  if (!array || network.inputs().size() != 1 || network.outputs().size() != 1 ||
      array->ndim() != std::ssize(declared) + 1)
    return py::none();
  const std::span<const Index> shape(array->shape() + 1, declared.size());
  const auto allowed = [](Index size, Index wanted) { return size == wanted || (wanted == -1 && size > 0); };
  const std::optional<ArrayView> view = view_of(*array);
  if (!view || !std::equal(shape.begin(), shape.end(), declared.begin(), allowed)) return py::none();
  if (!network.plain_plan || !std::equal(shape.begin(), shape.end(), network.plain_plan->request.inputs[0].begin())) {
    network.plain_plan = network.plan({.inputs = {Shape(shape.begin(), shape.end())}, .targets = network.outputs()});
  }
  const PlanPointer plan = network.plain_plan;
  const Index rows = array->shape()[0];
  py::object y = new_array(rows, plan->values[network.outputs()[0]].shape);
  float* const outputs[] = {py::reinterpret_borrow<Floats>(y).mutable_data()};
  const Data data{.x = {&*view, 1}, .array_rows = rows, .count = rows};
  released([&](Supervisor* supervisor) { network.predict(*plan, data, outputs, supervisor); });
  return y;
}

// Nothing unless the array is one sample, or one for each stream, of this shape.
std::optional<ArrayView> sample_view(const py::array& array, const Shape& shape, Index streams, bool has_rows) {
  const Index lead = has_rows ? 1 : 0;
  if (array.ndim() != std::ssize(shape) + lead || streams != (has_rows ? array.shape()[0] : 1)) return {};
  return std::equal(shape.begin(), shape.end(), array.shape() + lead) ? view_of(array, has_rows) : std::nullopt;
}

void step_streams(const Stepper& stepper, std::span<const ArrayView> x, Floats& state,
                  std::span<float* const> outputs) {
  const Index streams = state.shape(0);
  floats_of(state, times(streams, stepper.state_size()));
  float* kept = state.mutable_data();
  released([&](Supervisor*) { stepper.step({.x = x, .array_rows = streams, .count = streams}, kept, outputs); });
}

// As predict_plain.
py::object step_plain(const Stepper& stepper, py::handle x, py::handle held) {
  const std::optional<py::array> array = plain_array(x);
  if (!array || !Floats::check_(held) || stepper.input_shapes().size() != 1 || stepper.output_shapes().size() != 1)
    return py::none();
  auto state = py::reinterpret_borrow<Floats>(held);
  const bool has_rows = array->ndim() > std::ssize(stepper.input_shapes()[0]);
  const std::optional<ArrayView> view = sample_view(*array, stepper.input_shapes()[0], state.shape(0), has_rows);
  if (!view) return py::none();
  py::object y = new_array(has_rows ? state.shape(0) : kNone, stepper.output_shapes()[0]);
  float* const outputs[] = {py::reinterpret_borrow<Floats>(y).mutable_data()};
  step_streams(stepper, {&*view, 1}, state, outputs);
  return y;
}

std::vector<Floats> step(const Stepper& stepper, const std::vector<py::array>& x, Floats state, bool has_rows) {
  require(x.size() == stepper.input_shapes().size(), "a step takes a sample for each input");
  std::vector<ArrayView> views;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::optional<ArrayView> view = sample_view(x[i], stepper.input_shapes()[i], state.shape(0), has_rows);
    if (!view) refuse("a sample has the wrong shape or type");
    views.push_back(*view);
  }
  Results results;
  for (const Shape& shape : stepper.output_shapes()) results.add(has_rows ? state.shape(0) : kNone, shape);
  step_streams(stepper, views, state, results.pointers);
  return results.arrays;
}

void bind_runtime(py::module_& module) {
  module.attr("version") = RANVIER_VERSION;
  module.attr("openmp") = has_openmp();
  module.attr("max_axes") = kMaxAxes;
  module.attr("max_threads") = kMaxThreads;
  module.def("instruction_set", simd::instruction_set);
  module.def("usable_instruction_sets", simd::usable_instruction_sets);
  module.def("peak_gflops", simd::peak_gflops);
  module.def("thread_count", thread_count);
  module.def("set_threads", set_threads);
  module.def("lower_thread_cap", lower_thread_cap);
  module.def("restore_thread_cap", restore_thread_cap);
  module.def("force_slices", force_slices);
  module.def("set_limits", [](Index cores, double bytes) {
    set_cpu_quota(cores);
    set_memory_limit(bytes);
  });
  module.def("describe", describe);
  module.def("all_finite",
             [](const Floats& array) { return all_finite(floats_of(array, array.size()), array.size()); });
  py::register_local_exception_translator([](std::exception_ptr error) {  // NOLINT(performance-unnecessary-value-param)
    try {
      if (error) std::rethrow_exception(error);
    } catch (const Diverged& diverged) {
      PyErr_SetString(PyExc_FloatingPointError, diverged.what());
    }
  });
}

void bind_network(py::module_& module) {
  py::class_<HeldSource>(module, "Data", py::module_local())
      .def(py::init<std::vector<py::array>, std::vector<std::optional<Integers>>, std::vector<py::array>,
                    std::vector<std::optional<py::array>>, std::optional<Integers>, Index, Index, std::string>());
  py::class_<Optimizer>(module, "Optimizer", py::module_local())
      .def(py::init([](const std::string& kind, const Settings::Values& settings) {
        return Optimizer(kind, Settings(settings));
      }));
  const auto counter = [](std::atomic<Index> Network::* field) {
    return std::pair{
        [=](const BoundNetwork& network) { return (network.*field).load(); },
        [=](BoundNetwork& network, Index count) { network.*field = std::clamp<Index>(count, 0, Index{1} << 62); }};
  };
  py::class_<BoundNetwork>(module, "Network", py::module_local())
      .def(py::init(&make_network))
      .def_property("steps", counter(&Network::steps).first, counter(&Network::steps).second)
      .def_property("draws", counter(&Network::draws).first, counter(&Network::draws).second)
      .def("predict_plain", predict_plain)
      .def("output_shapes",
           [](const BoundNetwork& network, const Shapes& inputs) {
             const PlanPointer plan = network.plan({.inputs = inputs, .targets = network.outputs()});
             Shapes shapes;
             for (const Index output : network.outputs()) shapes.push_back(plan->values[output].shape);
             return shapes;
           })
      .def("predict",
           [](const BoundNetwork& network, const HeldSource& source, const std::vector<Index>& values) {
             const PlanPointer plan = network.plan(source, {.targets = values});
             Results results = room_for_targets(*plan, source.data.count);
             released(
                 [&](Supervisor* supervisor) { network.predict(*plan, source.data, results.pointers, supervisor); });
             return results.arrays;
           })
      .def("evaluate",
           [](const BoundNetwork& network, const HeldSource& source, const std::vector<ObjectiveTuple>& objectives) {
             return released([&](Supervisor* supervisor) {
               return network.evaluate(source, objectives_of(objectives), network.weights.values(), supervisor);
             });
           })
      .def("read",
           [](BoundNetwork& network, Index block, const std::vector<Index>& numbers) {
             Results results;
             const std::map<Index, float*> pointers = room_for_weights(network, numbers, results);
             released([&](Supervisor*) { network.read(block, pointers); });
             return results.arrays;
           })
      .def("write",
           [](BoundNetwork& network, Index block, const std::map<Index, Floats>& arrays) {
             const auto pointers = pointers_to(network, arrays);
             released([&](Supervisor*) { network.write(block, pointers); });
           })
      .def(
          "apply",
          [](BoundNetwork& network, const std::map<Index, Floats>& gradients, const Optimizer& optimizer, double rate) {
            const auto pointers = pointers_to(network, gradients);
            released([&](Supervisor*) { network.apply(pointers, optimizer, rate); });
          })
      .def("reset_optimizer", [](BoundNetwork& network) { released([&](Supervisor*) { network.reset_optimizer(); }); });
}

void bind_trainer(py::module_& module) {
  const auto make = [](BoundNetwork& network, const HeldSource& source, const HeldSource* validation,
                       const std::vector<ObjectiveTuple>& objectives, const Optimizer& optimizer, Index batch_size,
                       bool shuffle, double average) {
    return released([&](Supervisor* supervisor) {
      return std::make_unique<BoundTrainer>(network, source, validation, objectives_of(objectives), optimizer,
                                            Trainer::Options{batch_size, shuffle, average}, supervisor);
    });
  };
  const auto epoch = [](BoundTrainer& trainer, const py::array_t<double, py::array::c_style>& rates, py::handle pulse) {
    std::vector<double> copied(rates.size());
    std::memcpy(copied.data(), rates.data(), rates.nbytes());
    try {
      return std::optional(
          trainer.exclusively([&](Supervisor* supervisor) { return trainer.epoch(copied, supervisor); }, pulse));
    } catch (const Interrupts::Stop&) {
      return std::optional<double>();
    }
  };
  py::class_<BoundTrainer>(module, "Trainer", py::module_local())
      .def(py::init(make), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def("epoch", epoch)
      .def("validate",
           [](BoundTrainer& trainer) {
             return trainer.exclusively([&](Supervisor* supervisor) { return trainer.validate(supervisor); });
           })
      .def("keep", [](BoundTrainer& trainer) { trainer.exclusively([&](Supervisor*) { trainer.keep(); }); })
      .def("finish", [](BoundTrainer& trainer) { trainer.exclusively([&](Supervisor*) { trainer.finish(); }); });
}

void bind_tape(py::module_& module) {
  const auto forward = [](Tape& tape, const HeldSource& source) {
    Results results = room_for_targets(*tape.forward_plan(source), source.data.count);
    released([&](Supervisor* supervisor) { tape.forward(source, results.pointers, supervisor); });
    return results.arrays;
  };
  const auto backward = [](const Tape& tape, const HeldSource& source) {
    Results inputs, weights;
    for (const Shape& shape : source.shapes) inputs.add(source.data.count, shape);
    std::vector<Index> trainable;
    for (Index weight = 0; weight < tape.network().weights.count(); ++weight) {
      if (tape.network().weights[weight].trainable) trainable.push_back(weight);
    }
    const std::map<Index, float*> gradients = room_for_weights(tape.network(), trainable, weights);
    released([&](Supervisor* supervisor) { tape.backward(source, inputs.pointers, gradients, supervisor); });
    return std::pair{inputs.arrays, weights.arrays};
  };
  py::class_<Tape>(module, "Tape", py::module_local())
      .def(py::init<BoundNetwork&, bool>(), py::keep_alive<1, 2>())
      .def("forward", forward)
      .def("backward", backward);
}

void bind_stepper(py::module_& module) {
  py::class_<Stepper>(module, "Stepper", py::module_local())
      .def(py::init<const BoundNetwork&, const Shapes&, const std::vector<bool>&>(), py::keep_alive<1, 2>())
      .def_property_readonly("state_size", &Stepper::state_size)
      .def("step_plain", step_plain)
      .def("step", step);
}

}  // namespace
}  // namespace ranvier::bindings

PYBIND11_MODULE(core, module) {
  using namespace ranvier::bindings;
  bind_runtime(module);
  bind_network(module);
  bind_trainer(module);
  bind_tape(module);
  bind_stepper(module);
}
