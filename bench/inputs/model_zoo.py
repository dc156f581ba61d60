"""Well-known models as torch.export takes them, with published weights or with seeded ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

Inputs = dict[str, Tensor]


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*(shortcut if stride > 1 else []))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        y += self.downsample(x)
        return y.relu_()


class ResNet18(nn.Module):
    """Its tensors are named as in torchvision and timm."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(ResidualBlock(max(width // 2, 64), width), ResidualBlock(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, pixel_values: Tensor) -> Tensor:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(pixel_values)).relu_(), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        logits: Tensor = self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))
        return logits


def resnet(seeded: bool) -> nn.Module:
    model = ResNet18()
    if not seeded:
        model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return model


def convolved(inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    ]


class UNet(nn.Module):
    """As for segmenting scans: four levels down from 32 channels."""

    def __init__(self) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(
                *convolved(inputs, outputs, 3), nn.ReLU(), *convolved(outputs, outputs, 3), nn.ReLU()
            )

        widths = [32, 64, 128, 256]
        self.downs = nn.ModuleList(block(3 if width == 32 else width // 2, width) for width in [*widths, 512])
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[::-1])
        self.merges = nn.ModuleList(block(2 * width, width) for width in widths[::-1])
        self.head = nn.Conv2d(32, 1, 1)

    def forward(self, pixel_values: Tensor) -> Tensor:
        x, skips = pixel_values, list[Tensor]()
        for down in self.downs:
            x = down(nn.functional.max_pool2d(x, 2, 2) if skips else x)
            skips.append(x)
        for up, merge, skip in zip(self.ups, self.merges, skips[-2::-1], strict=True):
            x = merge(torch.cat([up(x), skip], 1))
        mask: Tensor = self.head(x)
        return mask


class InvertedResidual(nn.Module):
    def __init__(
        self, inputs: int, size: int, wide: int, outputs: int, stride: int, excites: int, is_hard: int
    ) -> None:
        super().__init__()
        activation = nn.Hardswish if is_hard else nn.ReLU
        expand = [*convolved(inputs, wide), activation()] if wide != inputs else []
        self.widen = nn.Sequential(*expand, *convolved(wide, wide, size, stride, wide), activation())
        narrow = (wide // 4 + 7) // 8 * 8
        gate = [nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, wide, 1)]
        self.gate = nn.Sequential(*gate, nn.Hardsigmoid()) if excites else None
        self.project = nn.Sequential(*convolved(wide, outputs))
        self.adds = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.widen(x)
        y = self.project(y if self.gate is None else y * self.gate(y))
        return y + x if self.adds else y


class MobileNetV3(nn.Module):
    """The large one."""

    # Kernel size, inner and output channels, stride, squeeze-and-excite, hard swish.
    BLOCKS = (
        (3, 16, 16, 1, 0, 0),
        (3, 64, 24, 2, 0, 0),
        (3, 72, 24, 1, 0, 0),
        (5, 72, 40, 2, 1, 0),
        (5, 120, 40, 1, 1, 0),
        (5, 120, 40, 1, 1, 0),
        (3, 240, 80, 2, 0, 1),
        (3, 200, 80, 1, 0, 1),
        (3, 184, 80, 1, 0, 1),
        (3, 184, 80, 1, 0, 1),
        (3, 480, 112, 1, 1, 1),
        (3, 672, 112, 1, 1, 1),
        (5, 672, 160, 2, 1, 1),
        (5, 960, 160, 1, 1, 1),
        (5, 960, 160, 1, 1, 1),
    )

    def __init__(self) -> None:
        super().__init__()
        widths = [16, *(block[2] for block in self.BLOCKS)]
        blocks = [InvertedResidual(width, *block) for width, block in zip(widths, self.BLOCKS, strict=False)]
        head = [
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(960, 1280),
            nn.Hardswish(),
            nn.Linear(1280, 1000),
        ]
        self.layers = nn.Sequential(
            *convolved(3, 16, 3, 2), nn.Hardswish(), *blocks, *convolved(160, 960), nn.Hardswish(), *head
        )

    def forward(self, pixel_values: Tensor) -> Tensor:
        logits: Tensor = self.layers(pixel_values)
        return logits


def settled(make: Callable[[], nn.Module]) -> Callable[[bool], nn.Module]:
    """With seeded weights, and batch norms that have seen some images, so that the signal does not fade."""

    def made(_seeded: bool) -> nn.Module:
        model = make()
        for part in model.modules():
            if isinstance(part, nn.BatchNorm2d):
                part.momentum = None
        with torch.no_grad():
            model.train()(torch.randn(2, 3, 128, 128))
        return model

    return made


def detr(_seeded: bool) -> nn.Module:
    backbone = transformers.ResNetConfig(out_features=["stage4"])
    model: nn.Module = transformers.DetrForObjectDetection(transformers.DetrConfig(backbone_config=backbone))
    # Its batch norms are frozen at 1, under which the residual stream would outgrow float16.
    for name, tensor in model.named_buffers():
        if name.endswith("layer.2.normalization.weight"):
            tensor.fill_(0.2)
    return model


def from_transformers(
    class_name: str, repository: str | None, **settings: float
) -> Callable[[bool], nn.Module]:
    def make(seeded: bool) -> nn.Module:
        kind = getattr(transformers, class_name)
        model: nn.Module = (
            kind(kind.config_class(**settings))
            if seeded or not repository
            else kind.from_pretrained(repository)
        )
        return model

    return make


def images(batch: int, height: int = 224, width: int = 224) -> Inputs:
    return {"pixel_values": torch.randn(batch, 3, height, width)}


def sentences(batch: int, length: int) -> Inputs:
    """Each is padded more than the one before."""
    lengths = length - torch.arange(batch) * length // (2 * batch)
    mask = (torch.arange(length) < lengths[:, None]).long()
    return {"input_ids": torch.randint(1000, 30000, (batch, length)) * mask, "attention_mask": mask}


def sounds(batch: int, samples: int) -> Inputs:
    return {"input_values": torch.randn(batch, samples)}


@dataclass(frozen=True)
class Model:
    make: Callable[[bool], nn.Module]
    inputs: Callable[..., Inputs]  # its arguments are the dynamic sizes, which are each input's first ones
    example: tuple[int, ...]
    timed: tuple[tuple[int, ...], ...]

    def load(self, seeded: bool = False) -> nn.Module:
        torch.manual_seed(0)
        return self.make(seeded).eval().requires_grad_(False)

    def dynamic_shapes(self) -> dict[str, dict[int, Any]]:
        return {
            name: dict.fromkeys(range(len(self.example)), Dim.DYNAMIC) for name in self.inputs(*self.example)
        }

    def export(self, module: nn.Module) -> ExportedProgram:
        return torch.export.export(
            module, (), self.inputs(*self.example), dynamic_shapes=self.dynamic_shapes()
        )


def first_output(result: Any) -> Tensor:
    tensor: Tensor = result if isinstance(result, Tensor) else result[0]
    return tensor


MODELS = {
    "resnet18": Model(resnet, images, (2,), ((1,), (8,))),
    "vit": Model(
        from_transformers("ViTForImageClassification", "google/vit-base-patch16-224", num_labels=1000),
        images,
        (2,),
        ((1,), (4,)),
    ),
    "minilm": Model(
        from_transformers(
            "BertModel",
            "sentence-transformers/all-MiniLM-L6-v2",
            hidden_size=384,
            num_hidden_layers=6,
            intermediate_size=1536,
        ),
        sentences,
        (2, 16),
        ((1, 32), (8, 128)),
    ),
    "wav2vec2": Model(
        from_transformers("Wav2Vec2ForCTC", "facebook/wav2vec2-base-960h"), sounds, (2, 16000), ((1, 80000),)
    ),
    "detr": Model(detr, lambda batch: images(batch, 480, 640), (2,), ((1,),)),
    "unet": Model(settled(UNet), lambda batch: images(batch, 256, 256), (2,), ((1,),)),
    "mobilenetv3": Model(settled(MobileNetV3), images, (2,), ((1,), (8,))),
    "convnext": Model(
        from_transformers(
            "ConvNextForImageClassification", None, num_labels=1000, layer_scale_init_value=0.5
        ),
        images,
        (2,),
        ((1,), (4,)),
    ),
}
