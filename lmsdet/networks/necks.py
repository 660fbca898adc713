"""Necks: from a backbone's maps to the maps that heads read."""

from functools import partial
from typing import NamedTuple

from keras import layers

from lmsdet.core.anchors import Sides, ssd_sides
from lmsdet.core.boxes import Tensor
from lmsdet.networks.blocks import Builder, crop_like
from lmsdet.networks.mobilenets import Maps


class Tap(NamedTuple):
    """A map that carries a head."""

    name: str
    features: Tensor
    stride: int
    sides: Sides


PYRAMID_WIDTH = 96
ANCHOR_STRIDES = 4  # lms-fast's one square anchor is this many cells wide
EXPANDED = {32: 384, 16: 192}  # by stride, the width of an inverted residual block; at stride 8 one costs too much


def pyramid(b: Builder, maps: Maps, prefix: str = "", residual: bool = False) -> list[Tap]:
    """Deep maps are enlarged and added to shallow ones, through 5 x 5 separable blocks."""
    taps: list[Tap] = []
    for stride in (32, 16, 8):
        name = f"{prefix}pyramid{stride}"
        x = b.conv(maps[f"stride{stride}"], f"{name}_lateral", PYRAMID_WIDTH)
        if taps:
            deeper = layers.UpSampling2D(name=f"{name}_up")(taps[0].features)
            x = layers.Add(name=f"{name}_add")([x, crop_like(deeper, x, f"{name}_crop")])
        x = b.separable(x, name, PYRAMID_WIDTH, 5)
        if residual and stride in EXPANDED:
            x = b.inverted_residual(x, f"{name}_block", EXPANDED[stride])
        side = float(ANCHOR_STRIDES * stride)
        taps.insert(0, Tap(name, x, stride, ((side, side),)))
    return taps


def two_way_pyramid(b: Builder, maps: Maps, prefix: str = "") -> list[Tap]:
    """A deeper `pyramid`, and then a bottom-up path, which takes the shallow maps' detail to the deep ones."""
    finest, *coarser = pyramid(b, maps, prefix, residual=True)
    taps = [finest]
    for tap in coarser:
        name = f"{tap.name}_bottom_up"
        halved = b.depthwise(taps[-1].features, f"{name}_depthwise", 3, 2)
        x = b.projected_onto(halved, tap.features, name)
        taps.append(tap._replace(features=b.inverted_residual(x, f"{name}_block", EXPANDED[tap.stride])))
    return taps


MOBILE_EXTRAS = (512, 256, 256, 128)
# Scales 0.2 to 0.95 of 300 px, then 1 to close the last map's range. Anchors keep their size in pixels at any
# input size, as a kernel's field of view does.
MOBILE_SIDES = (60, 105, 150, 195, 240, 285, 300)


def mobile_extras(b: Builder, backbone: Maps, lite: bool) -> list[Tap]:
    """The six usual maps of a MobileNet SSD: two of the backbone's and four more, separable if `lite`."""
    maps = [backbone["stride16"], backbone["last"]]
    for number, filters in enumerate(MOBILE_EXTRAS, 1):
        x = b.conv(maps[-1], f"extra{number}_1", filters // 2)
        maps.append((b.separable if lite else b.conv)(x, f"extra{number}_2", filters, 3, 2))
    return [
        Tap(f"map{i + 1}", x, 16 << i, ssd_sides(MOBILE_SIDES[i], MOBILE_SIDES[i + 1], 6 if i else 3))
        for i, x in enumerate(maps)
    ]


ssd = partial(mobile_extras, lite=False)
ssdlite = partial(mobile_extras, lite=True)


def lms_dn(b: Builder, maps: Maps) -> list[Tap]:
    """SSDLite's maps, and two expansion layers with anchors for objects of about 30 px and less."""
    small = [Tap("small1", maps["block5_4"], 16, ssd_sides(18, 33, 3)),
             Tap("small2", maps["block6_2"], 16, ssd_sides(33, 60, 3))]  # fmt: skip
    return small + ssdlite(b, maps)
