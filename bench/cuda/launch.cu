// Lets binding.py launch the CUDA kernels on PyTorch's tensors. Functions return a cudaError_t.
#include "backends/cuda/launches.cuh"

namespace ingot::cuda {
namespace {

cudaStream_t stream = nullptr;
int units = 0;

template <typename Parameters>
int start(const Launch<Parameters>& launch, const Parameters& parameters) {
  cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, launch.shared_bytes);
  // A unit changes its split between shared memory and cache only when it is empty.
  cudaFuncSetAttribute(launch.kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                       cudaSharedmemCarveoutMaxShared);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{launch.grid, dim3(launch.threads), launch.shared_bytes, stream, &early, 1};
  return cudaLaunchKernelEx(&config, launch.kernel, parameters);
}

}  // namespace

extern "C" {

void use_device(cudaStream_t its_stream, int its_units) {
  stream = its_stream;
  units = its_units;
}

// Null past the last.
const ProductVariant* product_variant(int index) {
  return index < std::ssize(kProductVariants) ? &kProductVariants[index] : nullptr;
}

int pack(const SourceMatrix* source, void* packed, int strips, int slabs) {
  const dim3 grid(slabs, strips);
  if (source->scales != nullptr) {
    pack_weights<<<grid, kWarp, 0, stream>>>(*source, static_cast<Int4Tile*>(packed));
  } else {
    pack_weights<<<grid, kWarp, 0, stream>>>(*source, static_cast<Bf16Tile*>(packed));
  }
  return cudaGetLastError();
}

int run_norm(const NormedInput* p, int tokens) { return start(plan_norm(*p, tokens), *p); }

// A negative `variant` has one chosen.
int run_product(Product* p, int bits, int variant) {
  const auto launch =
      plan_product(variant < 0 ? choose_product(bits, *p, units) : kProductVariants[variant], *p, units);
  return start(launch, *p);
}

int run_attention(Attention* p, int head_size, const BatchSizes* batch) {
  for (const Launch<Attention>& launch : plan_attention(head_size, *p, *batch, units)) {
    if (const int error = start(launch, *p)) return error;
  }
  return cudaSuccess;
}
}

}  // namespace ingot::cuda
