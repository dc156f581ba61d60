ingot_component(ir SOURCES op.cpp printer.cpp rewrite.cpp verifier.cpp USES base quant)
