"""Training speed of corebert beside stock and tuned PyTorch."""
