"""The errors that a user can cause. Each message names the cause and the remedy."""


class LmsdetError(Exception):
    """Base of every error that a user can cause."""


class ImageError(LmsdetError):
    """An image is missing, damaged or not an image."""


class DatasetError(LmsdetError):
    """A dataset can't be read or used."""


class ModelError(LmsdetError):
    """A model's name, settings or file can't be used."""


class TrainingError(LmsdetError):
    """A training run can't start or go on."""


class OutputError(LmsdetError):
    """A file can't be written, or another is in its way."""
