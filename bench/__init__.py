"""corebert's speed and memory, beside PyTorch and ONNX Runtime and against its targets."""
