"""The MobileNet backbones. Each returns its maps by name."""

from typing import NamedTuple

from keras import layers

from lmsdet.core.boxes import Tensor
from lmsdet.networks.blocks import Builder, Source

Maps = dict[str, Tensor]
STEM = Source("conv_stem", "bn1")


V1_STAGES = ((64, 1), (128, 2), (256, 2), (512, 6), (1024, 2))  # kernels, blocks


def mobilenet_v1(b: Builder, x: Tensor) -> Maps:
    """The first MobileNet: maps `stride16` and `last`."""
    x, ends = b.conv(x, "stem", 32, 3, 2, source=STEM), []
    for stage, (filters, count) in enumerate(V1_STAGES):
        for index in range(count):
            name, key, stride = (
                f"block{stage + 2}_{index + 1}",
                f"blocks.{stage}.{index}",
                2 if stage and not index else 1,
            )
            x = b.depthwise(x, f"{name}_depthwise", 3, stride, source=Source(f"{key}.conv_dw", f"{key}.bn1"))
            x = b.conv(x, name, filters, source=Source(f"{key}.conv_pw", f"{key}.bn2"))
        ends.append(x)
    return {"stride16": ends[-2], "last": x}


class Universal(NamedTuple):
    """MobileNetV4's block: a depthwise kernel before and after the expansion, where 0 means none."""

    before: int
    after: int
    expanded: int
    filters: int


V4_PLAIN = ((32, 32), (96, 64))  # each stage: a 3 x 3 convolution at stride 2, then a 1 x 1
V4_STAGES = (
    (Universal(5, 5, 192, 96), *[Universal(0, 3, 192, 96)] * 4, Universal(3, 0, 384, 96)),
    (Universal(3, 3, 576, 128), Universal(5, 5, 512, 128), Universal(0, 5, 512, 128), Universal(0, 5, 384, 128),
     *[Universal(0, 3, 512, 128)] * 2),
)  # fmt: skip


def mobilenet_v4(b: Builder, x: Tensor) -> Maps:
    """MobileNetV4-Conv-Small: maps `stride8`, `stride16` and `stride32`."""

    def plain(x: Tensor, stage: int, index: int, filters: int, kernel: int, stride: int) -> Tensor:
        source = Source(f"blocks.{stage}.{index}.conv", f"blocks.{stage}.{index}.bn1")
        return b.conv(x, f"block{stage + 2}_{index + 1}", filters, kernel, stride, source=source)

    x = b.conv(x, "stem", 32, 3, 2, source=STEM)
    for stage, (first, second) in enumerate(V4_PLAIN):
        x = plain(plain(x, stage, 0, first, 3, 2), stage, 1, second, 1, 1)
    maps = [x]
    for stage, blocks in enumerate(V4_STAGES, 2):
        for index, block in enumerate(blocks):
            x = _universal(b, x, stage, index, block)
        maps.append(x)
    return {"stride8": maps[0], "stride16": maps[1], "stride32": plain(x, 4, 0, 960, 1, 1)}


def _universal(b: Builder, x: Tensor, stage: int, index: int, block: Universal) -> Tensor:
    def source(part: str) -> Source:
        return Source(f"blocks.{stage}.{index}.{part}.conv", f"blocks.{stage}.{index}.{part}.bn")

    name, y = f"block{stage + 2}_{index + 1}", x
    if block.before:
        y = b.depthwise(y, f"{name}_before", block.before, relu=False, source=source("dw_start"))
    y = b.conv(y, f"{name}_expand", block.expanded, source=source("pw_exp"))
    if block.after:
        y = b.depthwise(y, f"{name}_depthwise", block.after, 1 if index else 2, source=source("dw_mid"))
    y = b.conv(y, f"{name}_project", block.filters, relu=False, source=source("pw_proj"))
    return layers.Add(name=f"{name}_add")([x, y]) if index else y


class Stage(NamedTuple):
    """Inverted residual blocks of one width. A block is its depthwise kernels; two make a SinConv unit."""

    filters: int
    stride: int
    blocks: tuple[tuple[int, ...], ...]


K3, K5, SINCONV = (3,), (5,), (3, 5)
V2_STAGES = (
    Stage(24, 2, (K3,) * 2), Stage(32, 2, (K3,) * 3), Stage(64, 2, (K3,) * 4),
    Stage(96, 1, (K3,) * 3), Stage(160, 2, (K3,) * 3), Stage(320, 1, (K3,)),
)  # fmt: skip
# The large early maps keep 3 x 3, where 5 x 5 would cost most. One 160-wide block is dropped.
I_STAGES = (
    *V2_STAGES[:2], Stage(64, 2, (K5, SINCONV, SINCONV, K5)),
    Stage(96, 1, (SINCONV, K5, SINCONV)), Stage(160, 2, (K5, SINCONV)), Stage(320, 1, (SINCONV,)),
)  # fmt: skip


def mobilenet_v2(b: Builder, x: Tensor, stages: tuple[Stage, ...] = V2_STAGES) -> Maps:
    """MobileNetV2, or MobileNet-I from `I_STAGES`: each block's expansion, as `block5_4` etc., `stride16` and `last`.

    Stages count the stem as 1, so `block5_4` is the LMS-DN paper's BnConv5_4.
    """
    x = b.conv(x, "stem", 32, 3, 2, source=STEM)
    x = b.depthwise(x, "block2_1_depthwise", 3, source=Source("blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    x = b.conv(x, "block2_1_project", 16, relu=False, source=Source("blocks.0.0.conv_pw", "blocks.0.0.bn2"))
    maps, unpruned = {}, 16
    for number, stage in enumerate(stages, 1):
        for index, kernels in enumerate(stage.blocks):
            name, key = f"block{number + 2}_{index + 1}", f"blocks.{number}.{index}"
            share, branches = 6 * unpruned // len(kernels), []
            for part, kernel in enumerate(kernels):
                branch, start = (f"{name}_k{kernel}" if len(kernels) > 1 else name), part * share
                maps[branch] = b.conv(
                    x, f"{branch}_expand", share, source=Source(f"{key}.conv_pw", f"{key}.bn1", start)
                )
                source, stride = Source(f"{key}.conv_dw", f"{key}.bn2", start), 1 if index else stage.stride
                branches.append(b.depthwise(maps[branch], f"{branch}_depthwise", kernel, stride, source=source))
            y = layers.Concatenate(name=f"{name}_join")(branches) if len(branches) > 1 else branches[0]
            y = b.conv(y, f"{name}_project", stage.filters, relu=False, source=Source(f"{key}.conv_pwl", f"{key}.bn3"))
            x, unpruned = (layers.Add(name=f"{name}_add")([x, y]) if index else y), stage.filters
    return {**maps, "stride16": maps["block7_1"], "last": b.conv(x, "last", 1280, source=Source("conv_head", "bn2"))}
