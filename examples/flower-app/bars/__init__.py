"""A PyTorch app in the shape that Flower's tutorial teaches. It knows nothing of fltui."""
