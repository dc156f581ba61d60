#pragma once

#include "runtime/backend.h"

namespace ingot {

// Plain scalar code that sums in double precision and fuses nothing: the oracle for every other kernel.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace ingot
