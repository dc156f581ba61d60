#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/file.h"
#include "runtime.h"
#include "shaders.h"

namespace standin {
namespace {

using ingot::Path;

const std::string& compiler_text() {
  static const std::string kText = [] {
    std::string text;
    for (const char* name : {"checked.h", "compile.py", "kernel.h", "metal_stdlib"})
      text += ingot::read_text_file(Path(STANDIN_COMPILER) / name);
    return text;
  }();
  return kText;
}

// Returns the compiler's log if it fails. Other processes may be at the same work.
std::string build(std::string_view source, int language, const Path& library) {
  std::filesystem::create_directories(library.parent_path());
  const std::string stem = str("{}.{}", library.string(), ::getpid());
  ingot::write_file(stem + ".metal", ingot::as_bytes(source));
  const std::string command = str("python3 '{0}/compile.py' '{1}.metal' {2} '{1}.partial' >'{1}.log' 2>&1",
                                  STANDIN_COMPILER, stem, language);
  const bool succeeded = std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  const std::string log = ingot::read_text_file(stem + ".log");
  if (succeeded) std::filesystem::rename(stem + ".partial", library);
  for (const char* extension : {".metal", ".log"}) std::filesystem::remove(stem + extension);
  return succeeded ? "" : log + '\n';
}

}  // namespace

Compiled compile(const std::string& source, int language) {
  Compiled compiled;
  std::string_view rest = source;
  for (;;) {
    const std::string definition = str("#define CONSTANT_{} ", compiled.constants.size());
    if (!rest.starts_with(definition)) break;
    compiled.constants.push_back(std::strtoul(&rest[definition.size()], nullptr, 10));
    rest.remove_prefix(rest.find('\n') + 1);
  }
  require(!compiled.constants.empty(), "a source must start by defining CONSTANT_0");

  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const size_t key = std::hash<std::string>()(str("{} {} {}", language, rest, compiler_text()));
  const Path path = Path(STANDIN_CACHE) / str("{:016x}.so", key);
  if (!std::filesystem::exists(path)) compiled.log = build(rest, language, path);
  if (!compiled.log.empty()) return compiled;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) violation(dlerror());
  compiled.kernel = static_cast<const Kernel*>(dlsym(library, "standin_kernel"));
  compiled.limits = limits_of(*compiled.kernel, compiled.constants);
  return compiled;
}

}  // namespace standin
