# What the runtime links, built for 64-bit Arm. `./dev devices arm` installs this into .env/arm-libraries.
channels: [conda-forge, nodefaults]
dependencies:
  - pcre2=10.47
  - libutf8proc=2.11.3
  - zlib=1.3
