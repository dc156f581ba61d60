# A compiler for 64-bit Arm and an emulator, both for x86-64 Linux. `./dev devices arm` installs this into .env/arm.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_impl_linux-aarch64=15.2
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64=10.2
