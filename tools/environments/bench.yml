# The peer that `./dev bench` times Ingot against, installed into .env/bench. This llama.cpp is the GPU peer
# only, since it is built without AVX2. The CPU peer is compiled on the machine, from bench/requirements.txt.
channels: [conda-forge, nodefaults]
dependencies:
  - llama.cpp=9222=cpu*  # despite its name, this build has the Vulkan back end
  - python=3.12
  - numpy=2
  - pip
