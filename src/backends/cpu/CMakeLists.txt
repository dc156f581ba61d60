# One target for each unit needs only Highway's headers.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

# The units of isa/, and the flags of each.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(units baseline avx2 avx_vnni avx512_vnni amx)
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(avx_vnni ${avx2} -mavxvnni)
  set(avx512_vnni ${avx2} -mavx512f -mavx512cd -mavx512vl -mavx512dq -mavx512bw -mavx512vnni)
  set(amx ${avx512_vnni} -mavx512bf16 -mamx-tile -mamx-bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(units neon neon_dot neon_i8mm neon_bf16)
  set(neon_dot -march=armv8.2-a+dotprod)
  set(neon_i8mm -march=armv8.2-a+dotprod+i8mm)
  set(neon_bf16 -march=armv8.2-a+dotprod+i8mm+bf16)
else()
  set(units baseline)
endif()

add_library(ingot_cpu_kernels OBJECT)
foreach(unit ${units})
  target_sources(ingot_cpu_kernels PRIVATE isa/${unit}.cpp)
  ingot_source_options("${${unit}}" isa/${unit}.cpp)
endforeach()
target_include_directories(ingot_cpu_kernels PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(ingot_cpu_kernels SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
# Optimized in every build type, so that nothing is left out of line for the linker to share: see kernels.h.
target_compile_options(ingot_cpu_kernels PRIVATE -O2)
ingot_target(ingot_cpu_kernels)

ingot_component(cpu
  SOURCES attention.cpp conformer.cpp cpu_backend.cpp elementwise.cpp fetching.cpp image.cpp layout.cpp linear.cpp loops.cpp
          machine.cpp mixture.cpp norm.cpp pooling.cpp products.cpp recurrent.cpp reductions.cpp sample.cpp shape.cpp
          task_table.cpp wide.cpp winograd.cpp
  USES base quant ir runtime
  PRIVATE ingot_cpu_kernels Threads::Threads)
# Plain loops, which the compiler turns into vectors only at this level.
ingot_source_options(-O3 products.cpp reductions.cpp winograd.cpp)
