#pragma once

// Marks a function of plain loops for compiling a second time, with AVX2. The loader picks a copy. Neither
// fuses a multiplication with an addition, so both give the same bits.
#include <cstdlib>  // defines __GLIBC__
// Clang 22 leaves out the constructors that such a function calls.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define INGOT_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define INGOT_VECTORIZED
#endif
