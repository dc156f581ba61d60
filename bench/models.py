"""Times models from torch.export beside eager PyTorch and, on the CPU, ONNX Runtime and ExecuTorch.

Every engine's output is first checked against PyTorch's on the CPU. Each timed call takes its inputs from
the host and leaves its outputs there.
"""

import argparse
import copy
import json
import logging
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from inputs.model_zoo import MODELS, Inputs, Model, first_output

# Gives the first output, and the median seconds of a call.
Engine = Callable[[Inputs], tuple[Tensor, float]]

# The largest error that counts as correct, relative to the output's norm. On a GPU, PyTorch's float32
# convolutions round to TF32.
TOLERANCES = {"f32": 5e-3, "f16": 2e-2, "bf16": 0.1, "int8": 0.1, "int4": 0.5}
TORCH_TYPES = {"f16": torch.float16, "bf16": torch.bfloat16}


def timed(call: Callable[[], Tensor], repeat: int) -> tuple[Tensor, float]:
    output = call()
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return output, statistics.median(times)


class FirstOutput(nn.Module):
    def __init__(self, module: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.module, self.names = module, names

    def forward(self, *inputs: Tensor) -> Tensor:
        return first_output(self.module(**dict(zip(self.names, inputs, strict=True))))


def ingot(model: Model, module: nn.Module, options: argparse.Namespace) -> Engine:
    def run(*arguments: object) -> str:
        result = subprocess.run(
            [options.ingot.absolute(), *map(str, arguments)], capture_output=True, text=True
        )
        if result.returncode != 0:
            raise SystemExit(result.stderr)
        return result.stdout

    archive, file, given, taken = (
        options.folder / name for name in ("model.pt2", "model.ingot", "in", "out")
    )
    torch.export.save(model.export(module), archive)
    run("export", archive, "-o", file, "--quant", options.quant)
    archive.unlink()

    def measure(inputs: Inputs) -> tuple[Tensor, float]:
        save_file(inputs, given)
        flags = ["--device", options.device, "--threads", options.threads, "--repeat", options.repeat]
        flags += ["--profile"] if options.profile else []
        report = json.loads(run("call", file, "--input", given, "--output", taken, "--json", *flags))
        if options.profile:
            print(json.dumps(report["profile"])[: options.profile])
        return load_file(taken)["output_0"].clone(), report["seconds"]

    return measure


def pytorch(_: Model, module: nn.Module, options: argparse.Namespace) -> Engine:
    device = "cpu" if options.device == "cpu" else "cuda"
    dtype = TORCH_TYPES.get(options.quant, torch.float32) if device == "cuda" else torch.float32
    placed = copy.deepcopy(module).to(device, dtype)

    @torch.inference_mode()
    def call(inputs: Inputs) -> Tensor:
        moved = {name: x.to(device) for name, x in inputs.items()}
        typed = {name: x.to(dtype) if x.is_floating_point() else x for name, x in moved.items()}
        return first_output(placed(**typed)).float().cpu()

    return lambda inputs: timed(lambda: call(inputs), options.repeat)


def onnx_runtime(model: Model, module: nn.Module, options: argparse.Namespace) -> Engine:
    import onnxruntime

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    file = options.folder / "model.onnx"
    torch.onnx.export(model.export(module), (), file, dynamo=True, verbose=False)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    session = onnxruntime.InferenceSession(file, settings, providers=["CPUExecutionProvider"])

    def measure(inputs: Inputs) -> tuple[Tensor, float]:
        arrays = {name: x.numpy() for name, x in inputs.items()}
        return timed(lambda: torch.from_numpy(session.run(None, arrays)[0]), options.repeat)

    return measure


def executorch(model: Model, module: nn.Module, options: argparse.Namespace) -> Engine:
    """With XNNPACK, which is at its best with fixed sizes."""
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower
    from executorch.extension.pybindings import portable_lib

    def measure(inputs: Inputs) -> tuple[Tensor, float]:
        program = torch.export.export(FirstOutput(module, list(inputs)), tuple(inputs.values()))
        lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch()
        portable_lib._unsafe_reset_threadpool(options.threads)
        contents = lowered.buffer
        loaded = portable_lib._load_for_executorch_from_buffer(contents)
        return timed(lambda: loaded.forward(tuple(inputs.values()))[0], options.repeat)

    return measure


ENGINES = {"ingot": ingot, "pytorch": pytorch, "onnxruntime": onnx_runtime, "executorch": executorch}


def checked_error(output: Tensor, wanted: Tensor, quant: str, name: str) -> float:
    error = float((output - wanted).norm() / wanted.norm())
    if not error <= TOLERANCES[quant]:
        raise SystemExit(f"{name} is off by {error:.2g} of the norm of its output")
    return error


def compare(name: str, options: argparse.Namespace) -> None:
    model = MODELS[name]
    module = model.load(options.seeded)
    cases = [model.inputs(*sizes) for sizes in model.timed]
    expected = [first_output(module(**inputs)) for inputs in cases]
    rows = [[name, " x ".join(map(str, sizes))] for sizes in model.timed]
    for engine in options.engines:
        measure = ENGINES[engine](model, module, options)
        for inputs, wanted, row in zip(cases, expected, rows, strict=True):
            output, seconds = measure(inputs)
            error = checked_error(output, wanted, options.quant, f"{engine}'s {name}")
            row.append(f"{1000 * seconds:.2f} ({error:.0e})")
        del measure  # ONNX Runtime's threads spin for as long as its session lives
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ingot", type=Path, required=True, help="the program")
    parser.add_argument("--folder", type=Path, required=True, help="for the exported files")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--engines", nargs="+", choices=ENGINES, help="default: all that run on the device")
    parser.add_argument("--device", default="cpu", help="Ingot's; beside any but cpu, PyTorch uses CUDA")
    parser.add_argument(
        "--quant", choices=TOLERANCES, default="f32", help="on a GPU, PyTorch takes f16 and bf16 too"
    )
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeat", type=int, default=9, help="timed calls, of which the median counts")
    parser.add_argument("--seeded", action="store_true", help="make weights up, and download nothing")
    parser.add_argument("--profile", type=int, default=0, help="letters of Ingot's profile to print")
    options = parser.parse_args()
    options.engines = options.engines or list(ENGINES)[: None if options.device == "cpu" else 2]
    options.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(options.threads)

    print(f"Milliseconds (relative error): {options.device}, {options.threads} threads, {options.quant}\n")
    print(
        "| model | sizes | "
        + " | ".join(options.engines)
        + " |\n"
        + "|---" * (2 + len(options.engines))
        + "|"
    )
    for name in options.models:
        compare(name, options)


if __name__ == "__main__":
    main()
