"""Train the shipped models. The only part of the project that imports PyTorch."""
