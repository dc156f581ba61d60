ingot_component(call
  SOURCES callable.cpp formula.cpp formula_parser.cpp host_tensor.cpp resizing.cpp signature.cpp
  USES artifact runtime)
