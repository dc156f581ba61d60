# NVIDIA's compiler and CUTLASS. `./dev cuda` installs this into .env/cuda.
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-nvcc-impl=13.0
  - cuda-cudart-static=13.0
  - cutlass=4.3
