"""ImageNet weights for a backbone, from timm's files on huggingface.co."""

from collections.abc import Mapping

import keras
import numpy as np

from lmsdet.core.errors import ModelError
from lmsdet.networks.blocks import Source

NORM_WEIGHTS = ("weight", "bias", "running_mean", "running_var")  # in Keras's order


def download(repository: str, revision: str) -> dict[str, np.ndarray]:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    try:
        return load_file(hf_hub_download(repository, "model.safetensors", revision=revision))
    except Exception as error:  # the hub, its HTTP clients and safetensors share no base class
        raise ModelError(
            f"The ImageNet weights {repository} could not be fetched from huggingface.co ({type(error).__name__}). "
            "Check the connection and the disk, or start from a zoo model, which needs no download."
        ) from error


def load_backbone(model: keras.Model, sources: Mapping[str, Source], weights: Mapping[str, np.ndarray]) -> None:
    """Set each convolution named in `sources`, and its batch norm, from timm's `weights`."""
    for name, source in sources.items():
        conv = model.get_layer(name)
        kernel = _fitted(weights[f"{source.conv}.weight"], conv, source)
        if conv.use_bias:
            conv.set_weights([kernel, weights[f"{source.conv}.bias"][:: source.every]])
        else:
            channels = slice(source.start, source.start + conv.output.shape[-1])
            conv.set_weights([kernel])
            norm = [weights[f"{source.norm}.{key}"][channels] for key in NORM_WEIGHTS]
            model.get_layer(f"{name}_norm").set_weights(norm)


def _fitted(kernel: np.ndarray, conv: keras.Layer, source: Source) -> np.ndarray:
    """timm's (out, in, height, width) kernel, as `conv` holds it."""
    kernel = kernel[source.start :: source.every][: conv.output.shape[-1]]
    if source.every > 1:  # VGG's dense layers: fc7 reads only the units that fc6 kept, and fc6's 7 x 7 thins to 3 x 3
        kernel = kernel[:, :: kernel.shape[1] // conv.input.shape[-1], ::3, ::3]
    margin = (conv.kernel_size[0] - kernel.shape[-1]) // 2  # zeros round a 3 x 3 kernel change no output
    kernel = np.pad(kernel, [(0, 0), (0, 0), (margin, margin), (margin, margin)])
    return kernel.transpose((2, 3, 0, 1) if isinstance(conv, keras.layers.DepthwiseConv2D) else (2, 3, 1, 0))
