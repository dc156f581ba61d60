# Compiles the kernels to machine code for Hopper, and embeds that.
set(INGOT_CUDA_TOOLKIT "" CACHE PATH "A folder with bin/nvcc and CUTLASS's headers, to build the kernels for Hopper")
file(GLOB headers CONFIGURE_DEPENDS kernels/*.cuh arguments.h shapes.h)

# cubin(NAME SOURCE [FLAGS...])
function(cubin name source)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${source}.cu)
  file(GLOB preprocessor ${INGOT_CUDA_TOOLKIT}/bin/*-g++)
  list(TRANSFORM preprocessor PREPEND --compiler-bindir=)
  add_custom_command(OUTPUT ${name}.inc DEPENDS ${source} ${headers}
    COMMAND ${INGOT_CUDA_TOOLKIT}/bin/nvcc ${preprocessor} -std=c++20 -O3 --expt-relaxed-constexpr -fatbin
            -Xfatbin=-compress-all -gencode=arch=compute_90a,code=sm_90a -I${PROJECT_SOURCE_DIR}/src
            -isystem ${INGOT_CUDA_TOOLKIT}/include ${ARGN} ${source} -o ${name}.fatbin
    COMMAND ${INGOT_CUDA_TOOLKIT}/bin/bin2c --static --const --padd 0 --type longlong --name ${name}_code ${name}.fatbin
            > ${name}.inc)
  list(APPEND compiled ${name}.inc)
  string(APPEND includes "#include \"${name}.inc\"\n")
  string(APPEND rows "{\"${name}\", ${name}_code}, ")
  return(PROPAGATE includes rows compiled)
endfunction()

if(INGOT_CUDA_TOOLKIT)
  cubin(intake intake)
  cubin(attention attention)
  cubin(recurrent recurrent)
  set(index 0)
  foreach(tiles int4 int4_offsets int4_wide int6 int6_narrow int8 f16 fp8)  # as kTileFormats
    cubin(${tiles} products -DINGOT_TILES=${index})
    math(EXPR index "${index} + 1")
  endforeach()
endif()

configure_file(cubins.cpp.in cubins.cpp @ONLY)
ingot_component(cubins SOURCES ${CMAKE_CURRENT_BINARY_DIR}/cubins.cpp ${compiled})
