#include "cuda/device.h"

#include "cuda/lanes.h"

namespace fastrel {

#ifdef __CUDACC__
namespace {

__global__ void probe() {}

std::string version_name(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string old_driver() {
  int version = 0;
  cudaDriverGetVersion(&version);
  if (version == 0) return "no NVIDIA driver was found";
  return "the NVIDIA driver is too old: it supports CUDA " + version_name(version) +
         ", and fastrel was built with CUDA " + version_name(CUDART_VERSION) +
         "; update the driver, or install fastrel again with an older nvcc";
}

}  // namespace

std::string driver_problem() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) return old_driver();
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) return "no GPU was found";
  return status == cudaSuccess ? "" : std::string("CUDA could not start: ") + cudaGetErrorString(status);
}

std::string device_problem(int device) {
  int previous = 0, major = 0, minor = 0;
  cudaFuncAttributes attributes;
  cudaGetDevice(&previous);
  cudaError_t status = cudaSetDevice(device);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, probe);
  cudaSetDevice(previous);
  cudaGetLastError();  // or the next launch would report this error as its own
  if (status == cudaSuccess) return "";
  if (status == cudaErrorUnsupportedPtxVersion) return old_driver();
  const std::string gpu = "GPU " + std::to_string(device);
  if (status != cudaErrorNoKernelImageForDevice && status != cudaErrorInvalidDeviceFunction)
    return gpu + " could not be used: " + cudaGetErrorString(status);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  const int architecture = 10 * major + minor;
  return "this build has no code for " + gpu + " (sm_" + std::to_string(architecture) + "); " +
         (architecture < 75 ? "the kernels need sm_75 or later"
                            : "install fastrel again with CUDAARCHS=native");
}
#else
std::string driver_problem() { return "this is the build for host threads"; }
std::string device_problem(int) { return driver_problem(); }
#endif

}  // namespace fastrel
