"""Boxes, anchors, specs and images: what every other part shares. Needs no Keras."""
