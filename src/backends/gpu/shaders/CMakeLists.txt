# Compiles the shaders to SPIR-V and embeds them, so that running needs no shader compiler.
find_program(GLSLC glslc REQUIRED)
file(GLOB includes CONFIGURE_DEPENDS *.glsl)

# shader(NAME [SOURCE file] [NEEDS features...]); the features are those of gpu::Feature.
function(shader name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SOURCE" "NEEDS")
  if(NOT arg_SOURCE)
    set(arg_SOURCE ${name})
  endif()
  set(flags --target-env=vulkan1.1)
  if(arg_NEEDS)
    set(flags --target-env=vulkan1.3 -DSUBGROUPS)
  endif()
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${arg_SOURCE}.comp)
  add_custom_command(OUTPUT ${name}.inc DEPENDS ${source} ${includes}
                     COMMAND ${GLSLC} ${flags} -Werror -mfmt=c ${source} -o ${name}.inc)
  list(PREPEND arg_NEEDS kBaseline)
  list(JOIN arg_NEEDS " | " needs)
  set(words "${words}const uint32_t ${name}[] =\n#include \"${name}.inc\"\n;\n" PARENT_SCOPE)
  set(rows "${rows}{\"${name}\", ${needs}, ${name}},\n" PARENT_SCOPE)
  set(compiled ${compiled} ${name}.inc PARENT_SCOPE)
endfunction()

foreach(name add_splits attention attention_merge binary causal_conv delta_scan depthwise embed gather matmul
             mixture_combine mixture_group read_all rope rotary sample_scan unary unfold)
  shader(${name})
endforeach()
# Those that only imported models need.
foreach(name cumulate gather_along iota math matmul_dense move patches pool reduce_axis scatter_along softmax top_k
             where)
  shader(${name})
endforeach()
# These reduce through shared memory, or as NAME_subgroups through subgroup operations.
foreach(name attention_append delta_gate matvec mixture_route norm relative_attention sample_pick)
  shader(${name})
  shader(${name}_subgroups SOURCE ${name} NEEDS kSubgroups)
endforeach()
shader(attention_decode NEEDS kSubgroups)
shader(attention_matrix NEEDS kSubgroups kMatrixUnits)
shader(matmul_matrix NEEDS kSubgroups kMatrixUnits)
shader(matvec_dot NEEDS kSubgroups kIntegerDot)
shader(to_half NEEDS kSubgroups)

configure_file(table.cpp.in table.cpp @ONLY)
ingot_component(shaders SOURCES ${CMAKE_CURRENT_BINARY_DIR}/table.cpp ${compiled} USES runtime)
