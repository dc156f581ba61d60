// How the kernels of products cut their work. Each fills in its part of the argument.
#pragma once

#include "backends/cuda/hopper/launcher.h"
#include "backends/cuda/hopper/shapes.h"

namespace ingot::gpu::hopper {

KernelLaunch shape_matmul(const TileFormat& format, Product& product, int units);
KernelLaunch shape_matvec(const TileFormat& format, Product& product, int units);
KernelLaunch shape_lone_row(const TileFormat& format, Product& product, int units);

}  // namespace ingot::gpu::hopper
