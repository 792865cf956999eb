"""Uses a finished run's model: on new data, or as an ONNX file."""
