ingot_component(ir
  SOURCES formula.cpp formula_parser.cpp op.cpp printer.cpp rewrite.cpp sizes.cpp verifier.cpp
          ops/elementwise.cpp ops/image.cpp ops/layout.cpp ops/products.cpp ops/reductions.cpp ops/wide.cpp
          state.cpp state_groups.cpp weight.cpp
  USES base quant)
