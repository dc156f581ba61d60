# Compiles the shaders to SPIR-V, preprocesses them for Metal, and embeds both.
find_program(GLSLC glslc REQUIRED)
file(GLOB includes CONFIGURE_DEPENDS */*.glsl)
foreach(part prelude subgroups matrices bfloat)
  file(READ msl/${part}.metal ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS msl/${part}.metal)
endforeach()

# shader(NAME [SOURCE file] [NO_METAL | ONLY_METAL] [OPTIMIZE] [DEFINE macros...] [NEEDS features...]); the features are those of gpu::Feature.
function(shader name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_METAL;ONLY_METAL;OPTIMIZE" SOURCE "DEFINE;NEEDS")
  if(NOT arg_SOURCE)
    set(arg_SOURCE ${name})
  endif()
  # Older drivers have subgroups and dot products through extensions. None of them has matrix units.
  set(flags --target-env=vulkan1.1)
  if(kMatrixUnits IN_LIST arg_NEEDS)
    set(flags --target-env=vulkan1.3)
  endif()
  if(arg_NEEDS)
    list(APPEND arg_DEFINE SUBGROUPS)
  endif()
  list(TRANSFORM arg_DEFINE PREPEND -D)
  list(APPEND flags ${arg_DEFINE} -I${CMAKE_CURRENT_SOURCE_DIR})
  file(GLOB source */${arg_SOURCE}.comp)
  set(spirv {})
  if(NOT arg_ONLY_METAL)
    add_custom_command(OUTPUT ${name}.inc DEPENDS ${source} ${includes}
                       COMMAND ${GLSLC} ${flags} -Werror -mfmt=c ${source} -o ${name}.inc)
    list(APPEND compiled ${name}.inc)
    set(spirv ${name})
    string(APPEND words "const uint32_t ${spirv}[] =\n#include \"${name}.inc\"\n;\n")
  endif()
  # The translation to PTX takes only the plain form, so this one is embedded beside it.
  set(optimized {})
  if(arg_OPTIMIZE)
    set(optimized ${name}_optimized)
    add_custom_command(OUTPUT ${optimized}.inc DEPENDS ${source} ${includes}
                       COMMAND ${GLSLC} ${flags} -O -mfmt=c ${source} -o ${optimized}.inc)
    list(APPEND compiled ${optimized}.inc)
    string(APPEND words "const uint32_t ${optimized}[] =\n#include \"${optimized}.inc\"\n;\n")
  endif()
  set(glsl {})
  if(NOT arg_NO_METAL)
    set(quote ${CMAKE_CURRENT_SOURCE_DIR}/msl/Quote.cmake)
    add_custom_command(OUTPUT ${name}.glsl.inc DEPENDS ${source} ${includes} ${quote}
      COMMAND ${GLSLC} ${flags} -DMETAL -E ${source} -o ${name}.expanded
      COMMAND ${CMAKE_COMMAND} -DINPUT=${name}.expanded -DOUTPUT=${name}.glsl.inc -P ${quote})
    list(APPEND compiled ${name}.glsl.inc)
    set(glsl ${name}_glsl)
    string(APPEND words "constexpr char ${glsl}[] =\n#include \"${name}.glsl.inc\"\n;\n")
  endif()
  list(PREPEND arg_NEEDS kBaseline)
  list(JOIN arg_NEEDS " | " needs)
  string(APPEND rows "{\"${name}\", ${needs}, ${spirv}, ${glsl}, {}, ${optimized}},\n")
  return(PROPAGATE words rows compiled)
endfunction()

foreach(name add_splits attention attention_merge binary causal_conv copy_rows delta_scan depthwise embed matmul
             mixture_combine mixture_group pool_rows read_all rope rotary sample_scan unary unfold)
  shader(${name})
endforeach()
# Those that only imported models need.
foreach(name attend cumulate fake_quantize gather iota math matmul_dense merge_runs move patches pool reduce_axis scatter
             softmax top_k where wide_binary wide_cumulate)
  shader(${name})
endforeach()
# Those that only penalties, masks and log-probabilities need.
foreach(name adjust score_scan)
  shader(${name})
endforeach()
# These reduce through shared memory, or as NAME_subgroups through subgroup operations.
foreach(name attention_append delta_gate matvec mixture_route norm pool_tail relative_attention sample_pick
             score_pick)
  shader(${name})
  shader(${name}_subgroups SOURCE ${name} NEEDS kSubgroups)
endforeach()
# Unless its calls are inlined, NVIDIA's compiler checks before each shuffle that the lanes are still together.
shader(attention_decode OPTIMIZE NEEDS kSubgroups)
shader(attention_matrix NEEDS kSubgroups kMatrixUnits)
shader(matmul_matrix NEEDS kSubgroups kMatrixUnits)
shader(matmul_direct NO_METAL NEEDS kSubgroups kMatrixUnits)
shader(matmul_bfloat SOURCE matmul_matrix DEFINE BFLOAT ONLY_METAL NEEDS kSubgroups kMatrixUnits kBfloat)
shader(matvec_dot NO_METAL NEEDS kSubgroups kIntegerDot)
shader(matvec_signed SOURCE matvec_dot DEFINE SIGNED NO_METAL NEEDS kSubgroups kIntegerDot)
shader(matvec_rows NEEDS kSubgroups)
shader(to_half NEEDS kSubgroups)
shader(unpack NO_METAL)

configure_file(table.cpp.in table.cpp @ONLY)
ingot_component(shaders SOURCES ${CMAKE_CURRENT_BINARY_DIR}/table.cpp ${compiled} USES runtime)
