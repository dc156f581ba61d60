#include "backends/gpu/metal/pipeline.h"

#include "backends/gpu/metal/archive.h"
#include "base/notice.h"
#include "base/strings.h"

namespace ingot::gpu::metal {
namespace {

// A compiler's log may start with warnings.
std::string first_error(const std::string& log) {
  for (const std::string_view line : split(log, '\n')) {
    if (line.find("error:") != std::string_view::npos) return std::string(line);
  }
  return std::string(trim(log));
}

uint64_t language_of(const Shader& shader) {
  if ((shader.needs & kBfloat) != 0) return kLanguage31;
  return shader.needs == kBaseline ? kLanguage21 : kLanguage23;
}

// Gives the kernel's function.
Owned compile(Id device, const Shader& shader, std::span<const uint32_t> constants, Id& error) {
  const Api& mtl = api();
  std::string source;
  for (size_t id = 0; id < constants.size(); ++id)
    source += str("#define CONSTANT_{} {}u\n", id, constants[id]);
  source += shader.glsl.empty() ? std::string(shader.msl) : translate(shader);

  const Owned options(mtl.make(mtl.find_class("MTLCompileOptions")));
  mtl.set_language_version(options.get(), language_of(shader));
  // Fast math assumes that nothing is NaN, and a NaN must reach the logits to be reported.
  mtl.set_fast_math(options.get(), 0);
  const Owned library(mtl.new_library(device, to_ns_string(source), options.get(), &error));
  if (!library) return nullptr;
  error = nullptr;  // it held warnings
  return Owned(mtl.new_function(library.get(), to_ns_string(str("ingot_{}", shader.name))));
}

}  // namespace

std::unique_ptr<MetalPipeline> build_pipeline(Id device, const Shader& shader,
                                              std::span<const uint32_t> constants, Archive* archive) {
  const Pool pool;
  Id error = nullptr;
  auto pipeline = std::make_unique<MetalPipeline>();
  pipeline->threads = constants[0];
  if (const Owned function = compile(device, shader, constants, error)) {
    if (archive != nullptr) pipeline->state = archive->find(function.get());
    if (!pipeline->state) {
      pipeline->state.reset(api().new_pipeline(device, function.get(), &error));
      if (archive != nullptr && pipeline->state) archive->add(function.get());
    }
  }
  if (!pipeline->state) {
    notice("Metal refuses the kernel {}: {}", shader.name, first_error(describe_error(error)));
    return nullptr;
  }
  if (const uint64_t most = api().max_threads(pipeline->state.get()); most < pipeline->threads) {
    notice("Metal allows the kernel {} only {} of its {} threads.", shader.name, most, pipeline->threads);
    return nullptr;
  }
  pipeline->subgroup_size = static_cast<int>(api().execution_width(pipeline->state.get()));
  return pipeline;
}

}  // namespace ingot::gpu::metal
