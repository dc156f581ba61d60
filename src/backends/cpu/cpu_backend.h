#pragma once

#include "runtime/backend.h"

namespace ingot {

// With 0 threads it takes one for each physical core that this process may use.
std::unique_ptr<Backend> make_cpu_backend(int threads);

}  // namespace ingot
