"""From a picture to detections, on any engine. Needs no Keras."""
