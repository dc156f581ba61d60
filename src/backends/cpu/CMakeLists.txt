# One target for each unit needs only Highway's headers.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

add_library(ingot_cpu_kernels OBJECT isa/baseline.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(avx_vnni ${avx2} -mavxvnni)
  set(avx512_vnni ${avx2} -mavx512f -mavx512cd -mavx512vl -mavx512dq -mavx512bw -mavx512vnni)
  foreach(isa avx2 avx_vnni avx512_vnni)
    target_sources(ingot_cpu_kernels PRIVATE isa/${isa}.cpp)
    set_source_files_properties(isa/${isa}.cpp PROPERTIES COMPILE_OPTIONS "${${isa}}")
  endforeach()
endif()
target_include_directories(ingot_cpu_kernels PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(ingot_cpu_kernels SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
# Optimized in every build type, so that nothing is left out of line for the linker to share: see kernels.h.
target_compile_options(ingot_cpu_kernels PRIVATE -O2)
ingot_warnings(ingot_cpu_kernels)

ingot_component(cpu
  SOURCES attention.cpp conformer.cpp cpu_backend.cpp elementwise.cpp image.cpp layout.cpp linear.cpp loops.cpp
          machine.cpp mixture.cpp products.cpp recurrent.cpp reductions.cpp small_ops.cpp
  USES base quant ir runtime
  PRIVATE ingot_cpu_kernels Threads::Threads)
