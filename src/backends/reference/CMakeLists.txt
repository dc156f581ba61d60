ingot_component(reference
  SOURCES attention.cpp conformer.cpp kernels.cpp mixture.cpp recurrent.cpp reference_backend.cpp sample.cpp
  USES runtime)
