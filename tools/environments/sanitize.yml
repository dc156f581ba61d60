# Clang with its sanitizers and libFuzzer. The C and C++ libraries are those of build.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-22=22.1
  - compiler-rt22=22.1
  - llvm-tools-22=22.1  # for the names in a report
