"""From an image to detections, on any engine. Needs no Keras."""
