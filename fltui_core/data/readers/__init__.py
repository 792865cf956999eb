"""Turn each publisher's files into arrays. No reader runs code from a file."""
