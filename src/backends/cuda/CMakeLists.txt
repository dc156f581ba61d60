find_path(SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp ptx/*.cpp)
ingot_component(cuda SOURCES ${sources} USES gpu)
target_include_directories(ingot_cuda SYSTEM PRIVATE ${SPIRV_INCLUDE_DIR})
