// Lets Ctrl-C, and a callback such as a progress bar's, into a call that runs without the GIL.
#pragma once

#include <pybind11/pybind11.h>

#include "engine/team.hpp"

namespace ranvier::bindings {

class Interrupts final : public Supervisor {
 public:
  // Thrown when the callback returns a true value.
  struct Stop : std::exception {};

  explicit Interrupts(pybind11::handle callback = Py_None) : callback_(callback) {}

  void poll(Index steps_done) override {
    const pybind11::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
    if (!callback_.is_none() && pybind11::bool_(callback_(steps_done))) throw Stop();
  }

 private:
  pybind11::handle callback_;
};

// Runs body(supervisor) without the GIL. Every lock of the core is taken inside such a call, so none can deadlock with
// it.
template <class Body>
auto released(const Body& body, pybind11::handle callback = Py_None) {
  Interrupts interrupts(callback);
  const pybind11::gil_scoped_release release;
  return body(&interrupts);
}

}  // namespace ranvier::bindings
