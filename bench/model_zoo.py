"""Four well-known models as torch.export takes them, with published weights or with seeded ones."""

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


def from_transformers(class_name: str, repository: str, **settings: int) -> Callable[[bool], nn.Module]:
    def make(seeded: bool) -> nn.Module:
        kind = getattr(transformers, class_name)
        model: nn.Module = kind(kind.config_class(**settings)) if seeded else kind.from_pretrained(repository)
        return model

    return make


def images(batch: int) -> Inputs:
    return {"pixel_values": torch.randn(batch, 3, 224, 224)}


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
}
