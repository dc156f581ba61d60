ingot_component(quant SOURCES format.cpp packing.cpp quantize.cpp sensitivity.cpp USES base)

# GCC vectorizes a clamp only if comparisons may not trap, and keeps sums in registers only at -O3.
ingot_source_options("-O3;-fno-trapping-math" quantize.cpp sensitivity.cpp)
