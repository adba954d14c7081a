// Every extension's Python interface. Compiled for the baseline processor, once for the CPU extensions
// and once for the CUDA ones; each links it to its own kernels.
#include "bind/adjacency.h"
#include "bind/attention.h"
#include "bind/gated.h"
#include "bind/messages.h"
#include "bind/pairs.h"
#include "bind/products.h"
#include "cuda/device.h"

namespace fastrel {

#ifndef FASTREL_BIND_CUDA
// Those that this processor can run, best first.
static py::list instruction_sets() {
  py::list names;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
      names.append("avx512");
    }
    names.append("avx2");
  }
#endif
  names.append("baseline");
  return names;
}
#endif

}  // namespace fastrel

PYBIND11_MODULE(kernels, module) {
  fastrel::bind_gated(module);
  fastrel::bind_attention(module);
  fastrel::bind_messages(module);
  fastrel::bind_pairs(module);
#ifdef FASTREL_BIND_CUDA
  module.def("driver_problem", fastrel::driver_problem);
  module.def("device_problem", fastrel::device_problem);
#else
  fastrel::bind_adjacency(module);
  fastrel::bind_products(module);
  module.def("instruction_sets", fastrel::instruction_sets);
#endif
}
