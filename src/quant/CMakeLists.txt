ingot_component(quant SOURCES format.cpp packing.cpp quantize.cpp sensitivity.cpp USES base)

# GCC vectorizes a clamp only if comparisons may not trap, and keeps sums in registers only at -O3.
set_source_files_properties(quantize.cpp sensitivity.cpp PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")
