"""The public functions that take a model by name, by path or as it is. They import Keras only where they must."""
