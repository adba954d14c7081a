// Whether this build's kernels can run on this machine.
#pragma once

#include <string>

namespace fastrel {

// Why CUDA finds no GPU, or an empty string if it finds one.
std::string driver_problem();
// Why the kernels cannot run on a GPU, or an empty string if they can. Asking starts CUDA on that GPU.
std::string device_problem(int device);

}  // namespace fastrel
