# An older PyTorch, whose archives have another layout. `./dev archives` installs this into .env/old-torch.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.7=cpu*
  - safetensors
  - numpy
  - torchvision=0.22=cpu*  # for RAFT. Beside the tests' transformers, it would change how that reads images
