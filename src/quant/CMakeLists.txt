ingot_component(quant SOURCES format.cpp packing.cpp quantize.cpp USES base)
