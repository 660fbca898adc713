"""SavedModels, for TF-TRT: writing one, and running one, converted or not."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from lmsdet.core.boxes import Tensor
from lmsdet.core.files import opening_model
from lmsdet.core.spec import ModelSpec
from lmsdet.exporters import tftrt
from lmsdet.exporters.graph import frozen, image_signature, raw_outputs
from lmsdet.runtime.decoder import Outputs, Raw
from lmsdet.runtime.engines import SPEC_FILE

SCRIPT = Path(tftrt.EXTRAS, "tftrt.py")


def write_saved_model(model: keras.Model, folder: Path, images: Sequence[np.ndarray] = ()) -> None:
    """With the spec, the conversion script and any calibration `images` inside it."""
    network = frozen(model, lambda image: raw_outputs(model, image))

    @tf.function(input_signature=image_signature(model), autograph=False)
    def serve(image: Tensor) -> dict[str, Tensor]:
        return dict(zip(("offsets", "logits"), network(image), strict=True))

    tf.saved_model.save(tf.Module(), str(folder), signatures=serve)
    (folder / tftrt.EXTRAS).mkdir()
    (folder / SPEC_FILE).write_text(model.spec.to_json())
    shutil.copyfile(tftrt.__file__, folder / SCRIPT)
    if images:
        np.save(folder / tftrt.EXTRAS / tftrt.IMAGES, np.stack(images))


class SavedModelEngine:
    resizable = False

    def __init__(self, folder: Path) -> None:
        with opening_model(folder):
            self.spec = ModelSpec.from_json((folder / SPEC_FILE).read_bytes())
            self._loaded = tf.saved_model.load(str(folder))

    def run(self, pixels: np.ndarray) -> Outputs:
        outputs = self._loaded.signatures["serving_default"](image=tf.constant(pixels[None], tf.float32))
        return Raw(outputs["offsets"].numpy()[0]), Raw(outputs["logits"].numpy()[0])

    def single_threaded(self) -> SavedModelEngine:
        return self  # TensorFlow's threads are the process's
