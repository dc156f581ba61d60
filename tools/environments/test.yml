# The outside references, a software GPU and the linters. `./dev test` installs this into .env/test.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pytorch=2.13=cpu*
  - transformers=5.17.0
  - jinja2=3.1
  - jsonschema=4.26
  - pytest=9.1
  - mesa-lavapipe=26.2.3
  - libvulkan-loader=1.4
  - vulkan-validation-layers=1.4.341
  - clang-tools=22.1
  - clang-22=22.1  # the headers that clang-tidy needs for intrinsics
  - ruff=0.16
  - mypy=1.20
  - numpy=2.3  # the newest that mistral-common accepts
  - librosa=1.0
  - pysoundfile=0.13
  - sentencepiece=0.2
  - pyyaml=6
  - pip:
      - mistral-common>=1.9,<2
      - gguf>=0.19,<1  # the reference for its quantized types
      - openai>=3,<4  # the official client, for the server
      - selenium>=4.40,<5  # drives its page
      - tiktoken>=0.12,<1
      - espeakng-loader==0.2.4  # speech for the tests to transcribe
      - protobuf>=6,<7  # for transformers to convert a SentencePiece model
