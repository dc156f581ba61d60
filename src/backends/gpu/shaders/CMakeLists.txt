# Compiles the shaders to SPIR-V and translates them to MSL, and embeds both.
find_program(GLSLC glslc REQUIRED)
file(GLOB includes CONFIGURE_DEPENDS */*.glsl)
file(GLOB translator CONFIGURE_DEPENDS msl/*)

# shader(NAME [SOURCE file] [ONLY vulkan|metal] [NEEDS features...]); the features are those of gpu::Feature.
function(shader name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SOURCE;ONLY" "NEEDS")
  if(NOT arg_SOURCE)
    set(arg_SOURCE ${name})
  endif()
  set(flags --target-env=vulkan1.1)
  set(preludes prelude.metal)
  if(arg_NEEDS)
    set(flags --target-env=vulkan1.3 -DSUBGROUPS)
    string(APPEND preludes ,subgroups.metal)
  endif()
  if(kMatrixUnits IN_LIST arg_NEEDS)
    string(APPEND preludes ,matrices.metal)
  endif()
  list(APPEND flags -I${CMAKE_CURRENT_SOURCE_DIR})
  file(GLOB source */${arg_SOURCE}.comp)
  set(spirv {})
  set(msl {})
  # Even a shader for Metal alone is compiled, which holds it to GLSL's rules.
  add_custom_command(OUTPUT ${name}.inc DEPENDS ${source} ${includes}
                     COMMAND ${GLSLC} ${flags} -Werror -mfmt=c ${source} -o ${name}.inc)
  list(APPEND compiled ${name}.inc)
  if(NOT arg_ONLY STREQUAL metal)
    set(spirv ${name})
    string(APPEND words "const uint32_t ${spirv}[] =\n#include \"${name}.inc\"\n;\n")
  endif()
  if(NOT arg_ONLY STREQUAL vulkan)
    add_custom_command(OUTPUT ${name}.metal.inc DEPENDS ${source} ${includes} ${translator}
      COMMAND ${GLSLC} ${flags} -DMETAL -E ${source} -o ${name}.expanded
      COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DGLSL=${name}.expanded -DPRELUDES=${preludes} -DOUTPUT=${name}.metal
              -P ${CMAKE_CURRENT_SOURCE_DIR}/msl/translate.cmake)
    list(APPEND compiled ${name}.metal.inc)
    set(msl ${name}_msl)
    string(APPEND words "constexpr char ${msl}[] =\n#include \"${name}.metal.inc\"\n;\n")
  endif()
  list(PREPEND arg_NEEDS kBaseline)
  list(JOIN arg_NEEDS " | " needs)
  string(APPEND rows "{\"${name}\", ${needs}, ${spirv}, ${msl}},\n")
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
shader(attention_decode NEEDS kSubgroups)
shader(attention_matrix NEEDS kSubgroups kMatrixUnits)
shader(matmul_matrix NEEDS kSubgroups kMatrixUnits)
shader(matvec_dot ONLY vulkan NEEDS kSubgroups kIntegerDot)
shader(matvec_int4 ONLY metal NEEDS kSubgroups)
shader(to_half NEEDS kSubgroups)
shader(unpack ONLY vulkan)

configure_file(table.cpp.in table.cpp @ONLY)
ingot_component(shaders SOURCES ${CMAKE_CURRENT_BINARY_DIR}/table.cpp ${compiled} USES runtime)
