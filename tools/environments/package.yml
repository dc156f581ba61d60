# What makes the archive and the wheel. `./dev package` installs this into .env/package.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - patchelf=0.17  # 0.18 damages some libraries
