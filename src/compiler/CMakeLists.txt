ingot_component(compiler
  SOURCES export.cpp weight_writer.cpp
          models/architectures.cpp models/dense_decoder.cpp models/rope.cpp
          nn/builder.cpp nn/layers.cpp
          passes/dead_weights.cpp passes/formats.cpp passes/merge_linears.cpp
          readers/checkpoint.cpp readers/config.cpp readers/gguf_file.cpp readers/gguf_model.cpp
          readers/gguf_text.cpp readers/safetensors.cpp readers/stored_tensor.cpp readers/tensor_source.cpp
          readers/text_settings.cpp
  USES artifact text)
