ingot_component(conformance
  SOURCES attention_cases.cpp builder.cpp conformance.cpp conformer_cases.cpp decoder_cases.cpp hybrid_cases.cpp
          linear_cases.cpp sample_cases.cpp self_check.cpp small_cases.cpp tensor_cases.cpp executorch_cases.cpp
  USES base quant ir runtime reference)

# These only describe graphs, so compile time matters more than speed.
set_source_files_properties(
  attention_cases.cpp conformer_cases.cpp decoder_cases.cpp hybrid_cases.cpp linear_cases.cpp sample_cases.cpp
  small_cases.cpp tensor_cases.cpp executorch_cases.cpp
  PROPERTIES COMPILE_OPTIONS -O1)
