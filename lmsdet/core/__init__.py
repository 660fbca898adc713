"""Boxes, anchors, specs and pictures: what every other part shares. Needs no Keras."""
