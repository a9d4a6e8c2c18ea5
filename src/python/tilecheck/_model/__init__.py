"""A model's calls of TT-NN: recording them, reading captures and traces, and making them again."""
