find_path(SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp REQUIRED)

add_subdirectory(hopper)
file(GLOB sources CONFIGURE_DEPENDS *.cpp hopper/*.cpp ptx/*.cpp)
ingot_component(cuda SOURCES ${sources} USES gpu PRIVATE ingot_cubins)
target_include_directories(ingot_cuda SYSTEM PRIVATE ${SPIRV_INCLUDE_DIR})
