ingot_component(reference
  SOURCES attention.cpp conformer.cpp elementwise.cpp image.cpp kernel_table.cpp layout.cpp linear.cpp mixture.cpp
          norm.cpp places.cpp pooling.cpp products.cpp recurrent.cpp reductions.cpp reference_backend.cpp sample.cpp shape.cpp
          wide.cpp
  USES runtime)
