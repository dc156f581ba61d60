# Turns one preprocessed shader into the Metal Shading Language. docs/metal.md says which GLSL it takes.
#   cmake -DNAME=norm -DGLSL=norm.glsl -DPRELUDES=a.metal,b.metal -DOUTPUT=norm.metal -P translate.cmake
#
# Function bodies are already C++, given the prelude. What MSL lacks is variables outside functions, so those
# become locals of the kernel, and the functions become methods of a struct that refers to them all.
# Function constants cannot size an array, so specialization constant N becomes the macro CONSTANT_N.
cmake_minimum_required(VERSION 3.25)

set(word "[A-Za-z_][A-Za-z0-9_]*")
set(edge "[^A-Za-z0-9_]")
set(sizes "(\\[[^]]+\\])*")
set(parameters_index 30)  # kParametersIndex in metal/pipeline.h

function(unsupported what code)
  message(FATAL_ERROR "${NAME}: ${what} cannot be translated to MSL (see docs/metal.md):\n${code}")
endfunction()

# Replaces whole words in `text`. A match takes the character after it, so neighbours need a second pass.
function(rename pattern replacement)
  foreach(pass 1 2)
    string(REGEX REPLACE "(${edge})${pattern}(${edge})" "\\1${replacement}\\3" text "${text}")
  endforeach()
  set(text "${text}" PARENT_SCOPE)
endfunction()

# Moves the start of `variable`, which CMAKE_MATCH_0 holds, out of it.
macro(consume variable)
  string(LENGTH "${CMAKE_MATCH_0}" length)
  string(SUBSTRING "${${variable}}" ${length} -1 ${variable})
endmacro()

# Moves the first declaration of `text` to `declaration`.
macro(next_declaration)
  set(declaration "")
  set(depth 0)
  while(text MATCHES "^[^{};]*([{};])")
    string(APPEND declaration "${CMAKE_MATCH_0}")
    consume(text)
    if(CMAKE_MATCH_1 STREQUAL "{")
      math(EXPR depth "${depth} + 1")
    elseif(CMAKE_MATCH_1 STREQUAL "}")
      math(EXPR depth "${depth} - 1")
    endif()
    if(depth EQUAL 0 AND NOT text MATCHES "^ *;")
      break()
    endif()
  endwhile()
  string(STRIP "${declaration}" declaration)
endmacro()

# Calls `action`(TYPE NAME SIZES) for each variable in statements such as "uint a = 1, b[2]; float c;".
macro(for_each_variable statements action)
  set(left "${${statements}}")
  while(left MATCHES "^[ \n]*(${word}) ")
    set(type ${CMAKE_MATCH_1})
    consume(left)
    while(left MATCHES "^[ \n]*(${word})(${sizes})( =[^,;(]*(\\([^()]*\\)[^,;(]*)*)?([,;])")
      set(separator "${CMAKE_MATCH_6}")
      consume(left)
      cmake_language(CALL ${action} ${type} ${CMAKE_MATCH_1} "${CMAKE_MATCH_2}")
      if(NOT separator STREQUAL ",")
        break()
      endif()
    endwhile()
  endwhile()
  if(NOT left MATCHES "^[ \n]*$")
    unsupported("this declaration" "${${statements}}")
  endif()
endmacro()

# Lets the methods see a variable of the kernel.
macro(add_reference space type name size)
  if("${size}" STREQUAL "")
    string(APPEND members "  ${space} ${type}& ${name};\n")
  else()
    string(APPEND members "  ${space} ${type} (&${name})${size};\n")
  endif()
  list(APPEND initializers ${name})
endmacro()

macro(add_private type name size)
  add_reference(thread ${type} ${name} "${size}")
endmacro()

macro(add_shared type name size)
  string(APPEND locals "  threadgroup ${type} ${name}${size};\n")
  add_reference(threadgroup ${type} ${name} "${size}")
endmacro()

macro(add_value type name)
  string(APPEND members "  ${type} ${name};\n")
  list(APPEND initializers ${name})
endmacro()

macro(add_parameter type name size)
  if("${type}" MATCHES "3$|^bool")
    unsupported("a parameter that Metal lays out differently" "${type} ${name}")
  elseif("${size}" STREQUAL "")
    string(APPEND locals "  ${type} ${name} = parameters.${name};\n")
    add_value(${type} ${name})
  else()
    string(APPEND members "  constant ${type} (&${name})${size};\n")
    list(APPEND initializers parameters.${name})
  endif()
endmacro()

macro(add_field type name size)
  list(APPEND typed_fields "${type} ${name}")
  list(APPEND fields ${name})
endmacro()

macro(add_builtin type name attribute)
  if(text MATCHES "${name}")
    list(APPEND arguments "${type} ${name} [[${attribute}]]")
    add_value(${type} ${name})
  endif()
endmacro()

macro(add_buffer index pointer name)
  # Two blocks may view one binding, which is then constant only if both are.
  list(APPEND bindings ${index})
  if(NOT "${pointer}" MATCHES "^const ")
    list(APPEND written_bindings ${index})
  endif()
  string(APPEND locals "  ${pointer} ${name} = (${pointer})binding_${index};\n")
  add_value("${pointer}" ${name})
endmacro()

macro(add_struct name body)
  string(APPEND globals "${declaration}\n")
  if(NOT "${${body}}" MATCHES "\\[")
    set(typed_fields "")
    set(fields "")
    for_each_variable(${body} add_field)
    list(JOIN typed_fields ", " typed_fields)
    list(JOIN fields ", " fields)
    string(APPEND globals "INLINE ${name} make_${name}(${typed_fields}) { return {${fields}}; }\n")
    string(REGEX REPLACE "(${edge})${name}\\(" "\\1make_${name}(" text "${text}")
  endif()
endmacro()

macro(add_function)
  string(REGEX MATCH "^[^{]*" head "${declaration}")
  consume(declaration)
  string(REGEX REPLACE "([(, ])(in)?out (${word}) (${word})(\\[[^]]+\\])" "\\1thread \\3 (&\\4)\\5" head "${head}")
  string(REGEX REPLACE "([(, ])(in)?out (${word}) " "\\1thread \\3& " head "${head}")
  string(REGEX REPLACE "(${word}) (${word})\\[" "const thread \\1 (&\\2)[" head "${head}")
  string(APPEND methods "\nINLINE ${head}${declaration}\n")
endmacro()

file(READ ${GLSL} text)
string(REGEX REPLACE "#[^\n]*" "" text "${text}")
string(REGEX REPLACE "\n[ \n]*\n" "\n" text "${text}")
string(REPLACE "[[unroll]]" " UNROLL" text "${text}")
string(REPLACE "[[dont_unroll]]" " DONT_UNROLL" text "${text}")
string(REPLACE "gl_WorkGroupSize.x" "CONSTANT_0" text "${text}")
string(REGEX REPLACE "(${edge})(precise|restrict|coherent) " "\\1" text "${text}")
string(REGEX REPLACE "([^A-Za-z0-9_.])([0-9]+\\.[0-9]*(e[-+]?[0-9]+)?|[0-9]+e[-+]?[0-9]+)f?" "\\1\\2f" text "${text}")
# Names that are free in GLSL alone.
rename("(and|auto|catch|char|constant|delete|device|fragment|kernel|main|new|operator|or|private|register)" "\\2_")
rename("(parameters|signed|thread|threadgroup|throw|try|vertex|xor|INFINITY|NAN|[A-Z]+INT_M[AI][XN])" "\\2_")
rename("vec([234])" "float\\2")
rename("ivec([234])" "int\\2")
rename("uvec([234])" "uint\\2")
rename("bvec([234])" "bool\\2")
rename("f16vec([234])" "half\\2")
rename("(float16_t)" "half")
if(text MATCHES "[^\n]*\\] ?\\([^\n]*")
  unsupported("an array's constructor" "${CMAKE_MATCH_0}")
endif()

add_builtin(uint3 gl_WorkGroupID threadgroup_position_in_grid)
add_builtin(uint3 gl_NumWorkGroups threadgroups_per_grid)
add_builtin(uint3 gl_LocalInvocationID thread_position_in_threadgroup)
add_builtin(uint3 gl_GlobalInvocationID thread_position_in_grid)
add_builtin(uint gl_SubgroupID simdgroup_index_in_threadgroup)
add_builtin(uint gl_SubgroupInvocationID thread_index_in_simdgroup)

while(text MATCHES "[;}]")
  next_declaration()
  if(declaration MATCHES "^layout\\(local_size_x_id = 0\\) in;$")
    string(APPEND globals "#ifndef CONSTANT_0\n#define CONSTANT_0 128\n#endif\n")
  elseif(declaration MATCHES "^layout\\(constant_id = ([0-9]+)\\) const (uint|int|bool) (${word}) = (.*);$")
    set(macro CONSTANT_${CMAKE_MATCH_1})
    string(APPEND globals "#ifndef ${macro}\n#define ${macro} ${CMAKE_MATCH_4}\n#endif\n"
                          "constant constexpr ${CMAKE_MATCH_2} ${CMAKE_MATCH_3} = ${CMAKE_MATCH_2}(${macro});\n")
  elseif(declaration MATCHES "^const ((uint|int|bool|float) [^[]*)$")
    string(APPEND globals "constant constexpr ${CMAKE_MATCH_1}\n")
  elseif(declaration MATCHES "^layout\\(push_constant\\) uniform ${word} {(.*)};$")
    set(body "${CMAKE_MATCH_1}")
    string(APPEND globals "struct Parameters {${body}};\n")
    list(APPEND arguments "constant glsl::Parameters& parameters [[buffer(${parameters_index})]]")
    for_each_variable(body add_parameter)
  elseif(declaration MATCHES "^layout\\(binding = ([0-9]+)\\) readonly buffer ${word} { (${word}) (${word})\\[\\]; };$")
    add_buffer(${CMAKE_MATCH_1} "const device ${CMAKE_MATCH_2}*" ${CMAKE_MATCH_3})
  elseif(declaration MATCHES "^layout\\(binding = ([0-9]+)\\)[a-z ]* buffer ${word} { (${word}) (${word})\\[\\]; };$")
    add_buffer(${CMAKE_MATCH_1} "device ${CMAKE_MATCH_2}*" ${CMAKE_MATCH_3})
  elseif(declaration MATCHES "^struct (${word}) {(.*)};$")
    set(body "${CMAKE_MATCH_2}")
    add_struct(${CMAKE_MATCH_1} body)
  elseif(declaration MATCHES "^shared (.*)$")
    set(body "${CMAKE_MATCH_1}")
    for_each_variable(body add_shared)
  elseif(declaration MATCHES "^${word} ${word}\\(.*}$")
    add_function()
  else()
    string(APPEND locals "  ${declaration}\n")
    for_each_variable(declaration add_private)
  endif()
endwhile()

list(REMOVE_DUPLICATES bindings)
foreach(index ${bindings})
  set(access "const ")
  if(index IN_LIST written_bindings)
    set(access "")
  endif()
  list(APPEND arguments "${access}device uchar* binding_${index} [[buffer(${index})]]")
endforeach()

string(REPLACE "," ";" PRELUDES "${PRELUDES}")
foreach(prelude ${PRELUDES})
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${prelude} contents)
  string(APPEND source "${contents}\n")
endforeach()
list(JOIN arguments ",\n    " arguments)
list(JOIN initializers ", " initializers)
string(APPEND source "namespace glsl {

${globals}
struct Invocation {
${members}${methods}};

}  // namespace glsl

[[max_total_threads_per_threadgroup(CONSTANT_0)]] kernel void ingot_${NAME}(
    ${arguments}) {
  using namespace glsl;
${locals}  Invocation invocation_{${initializers}};
  invocation_.main_();
}
")
file(WRITE ${OUTPUT} "${source}")
file(WRITE ${OUTPUT}.inc "R\"msl(${source})msl\"")
