# Read by llama-cpp-python's build. Timing needs only libllama and ggml, which is half the compile time.
set(GGML_NATIVE ON)
set(LLAVA_BUILD OFF)
set(LLAMA_BUILD_COMMON OFF)
