"""Pretrained transformers: TensorFlow code over their published weights, and the means to call them in lathe."""
