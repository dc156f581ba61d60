ingot_component(reference
  SOURCES attention.cpp conformer.cpp elementwise.cpp image.cpp kernels.cpp layout.cpp mixture.cpp products.cpp
          recurrent.cpp reductions.cpp reference_backend.cpp sample.cpp
  USES runtime)
