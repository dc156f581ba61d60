"""Modules for torch.export, with their inputs."""
