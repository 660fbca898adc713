"""The table of architectures, and the one function that builds any of them from a spec."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import keras
from keras import layers

from lmsdet.core.anchors import Level
from lmsdet.core.boxes import Tensor
from lmsdet.core.errors import ModelError
from lmsdet.core.spec import ModelSpec
from lmsdet.networks import heads, mobilenets, necks, vgg
from lmsdet.networks.blocks import Builder, Source


class Pretrained(NamedTuple):
    """ImageNet weights on huggingface.co, at the commit that the loader was checked against."""

    repository: str
    revision: str


class Backbone(NamedTuple):
    build: Callable[[Builder, Tensor], mobilenets.Maps]
    weights: Pretrained
    ceiling: float | None  # of its ReLU
    generic: tuple[str, ...]  # name prefixes of the first layers, whose edges and textures suit any images
    rate: float  # its learning rate: Adam's steps ignore scale, so this follows the size of its kernels
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    deviation: tuple[float, ...] = (0.229, 0.224, 0.225)


class Architecture(NamedTuple):
    backbone: Backbone
    neck: Callable[[Builder, mobilenets.Maps], list[necks.Tap]]
    tower: heads.Tower
    side: int  # of the default input
    objective: str
    rate: float = 3e-3  # the learning rate of its new layers; lower where the heads read wide maps
    multi_scale: bool = False  # whether it learns on batches of several sizes by default
    # The neck of a further branch, given its prefix. Without one, such a branch is further heads on the same maps.
    added_neck: Callable[[Builder, mobilenets.Maps, str], list[necks.Tap]] | None = None


V4_WEIGHTS = Pretrained("timm/mobilenetv4_conv_small.e2400_r224_in1k", "331fb803779522b685cf942e15f914fb6741c1eb")
V2_WEIGHTS = Pretrained("timm/mobilenetv2_100.ra_in1k", "5afa12513b048c79b9147a5d210e9bdc50035481")
V1_WEIGHTS = Pretrained("timm/mobilenetv1_100.ra4_e3600_r224_in1k", "main")  # checked with random weights only
VGG_WEIGHTS = Pretrained("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")

V4 = Backbone(mobilenets.mobilenet_v4, V4_WEIGHTS, None, ("stem", "block2", "block3"), 5e-5)
V2 = Backbone(mobilenets.mobilenet_v2, V2_WEIGHTS, 6.0, ("stem", "block2", "block3", "block4"), 8e-5)
V1 = V2._replace(
    build=mobilenets.mobilenet_v1, weights=V1_WEIGHTS, rate=V4.rate,
    mean=(0.5, 0.5, 0.5), deviation=(0.5, 0.5, 0.5),
)  # fmt: skip
VGG = Backbone(vgg.vgg16, VGG_WEIGHTS, None, ("conv1", "conv2"), 2e-5)
MOBILENET_I = V2._replace(build=partial(mobilenets.mobilenet_v2, stages=mobilenets.I_STAGES))

ARCHITECTURES = {
    "lms-fast": Architecture(
        V4, necks.pyramid, heads.separable_tower, 320, "aligned", multi_scale=True, added_neck=necks.pyramid
    ),
    "lms-fast-v2": Architecture(
        V4,
        necks.two_way_pyramid,
        heads.separable_tower,
        320,
        "aligned",
        multi_scale=True,
        added_neck=necks.two_way_pyramid,
    ),
    "lms-dn": Architecture(MOBILENET_I, necks.lms_dn, heads.lite_tower, 300, "aligned", 1e-3),
    "mobilenetv2-ssdlite": Architecture(V2, necks.ssdlite, heads.lite_tower, 300, "multibox", 1e-3),
    "mobilenet-ssd": Architecture(V1, necks.ssd, heads.plain_tower, 300, "multibox", 1e-3),
    "mobilenetv2-ssd": Architecture(V2, necks.ssd, heads.plain_tower, 300, "multibox", 1e-3),
    "mobilenet-i-ssd": Architecture(MOBILENET_I, necks.ssd, heads.plain_tower, 300, "multibox", 1e-3),
    "ssd300": Architecture(VGG, vgg.ssd300, heads.plain_tower, 300, "multibox", 2e-4),
    "fused-ssd": Architecture(VGG, vgg.fused, heads.plain_tower, 300, "multibox", 2e-4),
}


class Network(NamedTuple):
    image: Tensor
    outputs: dict[str, Tensor]
    spec: ModelSpec  # with its anchors and widths filled in
    sources: dict[str, Source]  # the backbone's convolutions


def find_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise ModelError(f"There is no architecture {name!r}. Choose one of: {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[name]


def branch_prefix(number: int) -> str:
    """Of the layers' names in each branch after the first."""
    return f"branch{number}_"


def build_network(spec: ModelSpec) -> Network:
    """RGB from 0 to 255, (B, height, width, 3) -> `offsets` (B, A, 4) and `logits` (B, A, K)."""
    table = find_architecture(spec.architecture)
    backbone, neck, tower, added_neck = table.backbone, table.neck, table.tower, table.added_neck
    width, height = spec.size
    image = keras.Input((height, width, 3), name="image")
    x = layers.Rescaling(
        [1 / (255 * d) for d in backbone.deviation],
        [-m / d for m, d in zip(backbone.mean, backbone.deviation, strict=True)],
        name="normalise",
    )(image)
    b = Builder(spec.widths, backbone.ceiling)
    maps = backbone.build(b, x)
    first = neck(b, maps)
    taps = list(first)
    for prefix in map(branch_prefix, range(1, spec.branches)):
        taps += added_neck(b, maps, prefix) if added_neck else [tap._replace(name=prefix + tap.name) for tap in first]
    outputs = heads.predict(b, taps, tower, spec)
    levels = []
    for tap in taps:
        rows, columns = tap.features.shape[1:3]
        levels.append(Level.of_map((columns, rows), tap.stride, spec.size, tap.sides))
    spec = replace(spec, anchors=tuple(levels), widths=b.widths, first_widths=spec.first_widths or b.widths)
    return Network(image, outputs, spec, b.sources)
