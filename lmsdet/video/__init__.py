"""From a camera to an alarm. Takes any callable from a picture to `Detections`, and needs no Keras."""
