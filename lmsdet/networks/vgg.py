"""SSD300 on VGG16, and the railway paper's fusion of its maps. Layers have the paper's names."""

from keras import layers

from lmsdet.core.anchors import ssd_sides
from lmsdet.core.boxes import Tensor
from lmsdet.networks.blocks import Builder, Source, crop_like
from lmsdet.networks.layers import L2Norm
from lmsdet.networks.mobilenets import Maps
from lmsdet.networks.necks import Tap

STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # kernels, layers
EXTRAS = {"conv6": (512, 2), "conv7": (256, 2), "conv8": (256, 1), "conv9": (256, 1)}  # kernels, stride
# The maps after the first: stride, the anchors' least and greatest size, anchors a cell.
DEEP_MAPS = {
    "fc7": (16, 60, 111, 6),
    "conv6_2": (32, 111, 162, 6),
    "conv7_2": (64, 162, 213, 6),
    "conv8_2": (128, 213, 264, 4),
    "conv9_2": (256, 264, 315, 4),
}


def vgg16(b: Builder, x: Tensor) -> Maps:
    """Every convolution's map by name, with the two dense layers made convolutions as in SSD."""
    maps, position = {}, 0  # in torchvision's list, where each ReLU and pooling takes a place too
    for stage, (filters, count) in enumerate(STAGES, 1):
        for name in (f"conv{stage}_{i + 1}" for i in range(count)):
            x = maps[name] = b.biased(x, name, filters, 3, Source(f"features.{position}"))
            position += 2
        window, stride = (2, 2) if stage < len(STAGES) else (3, 1)
        x, position = layers.MaxPooling2D(window, stride, "same", name=f"pool{stage}")(x), position + 1
    x = b.biased(x, "fc6", 1024, 3, Source("pre_logits.fc1", every=4), dilation_rate=6)
    return {**maps, "fc7": b.biased(x, "fc7", 1024, 1, Source("pre_logits.fc2", every=4))}


def _deep_taps(b: Builder, x: Tensor) -> list[Tap]:
    maps = {"fc7": x}
    for name, (filters, stride) in EXTRAS.items():
        x = b.biased(x, f"{name}_1", filters // 2, 1)
        if stride == 2:
            x = layers.ZeroPadding2D(1, name=f"{name}_2_pad")(x)
        padding = "valid" if min(x.shape[1:3]) >= 3 else "same"  # a small input runs out of cells
        x = maps[f"{name}_2"] = b.biased(x, f"{name}_2", filters, 3, strides=stride, padding=padding)
    return [Tap(name, maps[name], stride, ssd_sides(*anchors)) for name, (stride, *anchors) in DEEP_MAPS.items()]


def ssd300(b: Builder, maps: Maps) -> list[Tap]:
    first = Tap("conv4_3", L2Norm(name="conv4_3_l2")(maps["conv4_3"]), 8, ssd_sides(30, 60, 4))
    return [first, *_deep_taps(b, maps["fc7"])]


def fused(b: Builder, maps: Maps) -> list[Tap]:
    """FF2 and FF1, each a shallow map joined by a deconvolved deeper one, before SSD's deep maps."""

    def fuse(name: str, shallow: str, deep: str, kernel: int) -> Tensor:
        deconv = f"deconv_{deep.removeprefix('conv')}"
        x = layers.Conv2DTranspose(b.widths.setdefault(deconv, 512), kernel, 2, name=deconv)(maps[deep])
        x = layers.ReLU(name=f"{deconv}_relu")(x)
        x = crop_like(x, maps[shallow], f"{deconv}_crop", start=kernel - 2)  # the paper's padding
        return L2Norm(name=f"{name}_l2")(layers.Concatenate(name=name)([maps[shallow], x]))

    return [
        Tap("ff2", fuse("ff2", "conv3_3", "conv4_3", 3), 4, ssd_sides(15, 30, 3)),
        Tap("ff1", fuse("ff1", "conv4_3", "conv5_3", 2), 8, ssd_sides(30, 60, 3)),
        *_deep_taps(b, maps["fc7"]),
    ]
