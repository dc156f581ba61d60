#pragma once

#include "ir/module.h"

namespace ingot {

// Refuses a module that a kernel could not run safely: it checks every index and size, that values are
// defined once and before their use, and that inference gives the types on record. What depends on the
// values of symbols is checked when a plan is made for them.
void verify(const Module& module);

}  // namespace ingot
