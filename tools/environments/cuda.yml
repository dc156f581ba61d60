# NVIDIA's compiler and CUTLASS. `./dev cuda` installs this into .env/cuda.
# Machine code from version 13 would need a driver of 580 or later. This one's preprocessor must be GCC 14.
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-nvcc-impl=12.9
  - cuda-cudart-static=12.9
  - cutlass=4.3
  - gxx_impl_linux-64=14
  - sysroot_linux-64=2.28
