ingot_component(ir
  SOURCES op.cpp printer.cpp rewrite.cpp verifier.cpp
          ops/elementwise.cpp ops/image.cpp ops/layout.cpp ops/products.cpp ops/reductions.cpp ops/wide.cpp
          state.cpp weight.cpp
  USES base quant)
