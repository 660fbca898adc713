"""The devices and processes that share a run. On JAX that is all it sees; TensorFlow trains on one device."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import keras
import numpy as np

FIRST_WITH_BFLOAT16 = 8.0  # NVIDIA's compute capability; older cards emulate it slowly


@dataclass(frozen=True)
class Cluster:
    """This is process `rank` of `processes`, which have `devices` among them. Process 0 alone writes."""

    rank: int = 0
    processes: int = 1
    devices: int = 1
    accelerated: bool = False
    has_bfloat16: bool = False

    @classmethod
    def find(cls) -> Cluster:
        if keras.backend.backend() != "jax":
            return cls()
        import jax

        device = jax.local_devices()[0]
        modern = device.platform == "tpu" or float(getattr(device, "compute_capability", 0)) >= FIRST_WITH_BFLOAT16
        return cls(jax.process_index(), jax.process_count(), jax.device_count(), device.platform != "cpu", modern)

    def distribution(self) -> keras.distribution.DataParallel | None:
        """A step is then one program over the whole batch, so batch norms and the count of positives are global."""
        return keras.distribution.DataParallel(auto_shard_dataset=False) if self.devices > 1 else None

    def gather(self, value: float) -> list[float]:
        """Every process's `value` as float32, by rank. Each waits here for the others."""
        if self.processes == 1:
            return [value]
        from jax.experimental import multihost_utils

        return multihost_utils.process_allgather(np.float32(value)).tolist()  # type: ignore[no-any-return]


@contextmanager
def distributed(distribution: keras.distribution.DataParallel | None) -> Iterator[None]:
    """Like a distribution's own `scope`, but None leaves it for a while."""
    before = keras.distribution.distribution()
    keras.distribution.set_distribution(distribution)
    try:
        yield
    finally:
        keras.distribution.set_distribution(before)


@contextmanager
def precision(mixed: bool) -> Iterator[None]:
    """With `mixed`, layers that are built within compute in bfloat16, which needs no loss scaling."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16" if mixed else before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
