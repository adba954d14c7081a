// Filling a kernel's struct of arguments from Python keywords. Python has checked the arrays already.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <chrono>
#include <type_traits>

#include "core/platform.h"

// Reads the keyword `name` into the member of that name.
#define FASTREL_FIELD(name) fields.read(#name, arguments.name)
// The same, but the member stays zero if the keyword is absent.
#define FASTREL_OPTIONAL_FIELD(name) \
  if (fields.keywords.contains(#name)) FASTREL_FIELD(name)

namespace fastrel {

namespace py = pybind11;

struct Fields {
  const py::kwargs& keywords;

  // A pointer comes from a torch tensor, a NumPy array, or None.
  template <class T>
  void read(const char* name, T& field) const {
    const py::object value = keywords[name];
    if constexpr (!std::is_pointer_v<T>) {
      field = value.cast<T>();
    } else if (value.is_none()) {
      field = nullptr;
    } else if (py::isinstance<py::array>(value)) {
      field = static_cast<T>(const_cast<void*>(py::reinterpret_borrow<py::array>(value).data()));
    } else {
      field = reinterpret_cast<T>(value.attr("data_ptr")().cast<uintptr_t>());
    }
  }
};

// Lets Python handle Ctrl-C during a long call. It is rare, since taking the GIL may mean waiting for it.
inline void poll_signals() {
  using Clock = std::chrono::steady_clock;
  static thread_local Clock::time_point last_poll = Clock::now();
  if (Clock::now() - last_poll < std::chrono::milliseconds(100)) return;
  const py::gil_scoped_acquire locked;
  last_poll = Clock::now();
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

template <class Arguments>
void define_kernel(py::module_& module, const char* name, void (*kernel)(const Arguments&),
                   void (*read)(const Fields&, Arguments&)) {
  module.def(name, [kernel, read](const py::kwargs& keywords) {
    const Fields fields{keywords};
    Arguments arguments{};
    fields.read("n_threads", arguments.launch.n_threads);
    fields.read("device", arguments.launch.device);
    fields.read("stream", arguments.launch.stream);
    arguments.launch.poll = poll_signals;
    read(fields, arguments);
    const py::gil_scoped_release unlocked;
    kernel(arguments);
  });
}

}  // namespace fastrel
