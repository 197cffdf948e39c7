"""PyTorch and ONNX Runtime. All but `launch` run in workers."""
