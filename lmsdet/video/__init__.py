"""Decoding and encoding: files, cameras and streams. Needs no Keras."""
