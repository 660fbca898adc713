"""Unlabelled images in, a dataset out, by a teacher model. The one part that needs torch."""
