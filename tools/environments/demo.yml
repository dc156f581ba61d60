# A speech synthesizer, which gives `./dev demo` something to transcribe. It is installed into .env/demo.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pip:
      - espeakng-loader==0.2.4
