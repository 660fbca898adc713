"""From a camera to an alarm, as one chain: source, motion gate, detector, tracker, rules, sinks. Needs no Keras."""
