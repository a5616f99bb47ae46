"""Times decoding and training on a GPU, each against the work that cannot be avoided.

    python -m benchmarks gpu

With no GPU, it only counts the copies and waits that each piece of work would make.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch

import nimark
from benchmarks.gpu_work import DISTINCT_COVERS, Steps, finetune_steps, pictures, train_steps
from benchmarks.timing import medians_s
from benchmarks.transfers import META, count_transfers
from lab.methods import load_method
from lab.methods.torch_adapter import stack_for
from lab.prefetch import read_ahead
from lab.scoring.decode import GPU_BATCH
from nimark.devices import staging_tensor
from nimark.recipe import Recipe, shipped_recipe

PAPER_COVERS = 1000


class Sizes(NamedTuple):
    pictures: int = 1024
    covers: int = PAPER_COVERS
    steps: int = 20
    rounds: int = 5


def finished(work: Callable[[], object], device: torch.device, times: int = 1) -> Callable:
    """Return a function that does the work, and then waits until the device has done it too."""

    def run() -> None:
        for _ in range(times):
            work()
        torch.get_device_module(device).synchronize()

    run()  # Kernels are chosen and loaded on first use.
    return run


def decoding(name: str, device: torch.device, sizes: Sizes) -> Iterator[str]:
    method, photos = load_method(name, device=str(device)), pictures(sizes.pictures)
    pinned = staging_tensor(photos.shape, torch.uint8, device).copy_(torch.from_numpy(photos))
    batches = [
        stack_for(method, photos[n : n + GPU_BATCH]) for n in range(0, len(photos), GPU_BATCH)
    ]

    def with_threads() -> None:
        for _, batch in read_ahead(lambda some: stack_for(method, some), photos, GPU_BATCH):
            method.features(batch)

    work = {
        "copy": lambda: pinned.to(device, non_blocking=True, copy=True),
        "features from pinned batches": lambda: method.features(pinned.numpy()),
        "features as decode feeds it": lambda: [method.features(batch) for batch in batches],
        "the same with its threads that fill the batches": with_threads,
    }
    copy_s, *others = medians_s(
        *(finished(one, device) for one in work.values()), rounds=sizes.rounds
    )
    for what, seconds in zip(list(work)[1:], others, strict=True):
        rate = f"{len(photos) / seconds:,.0f} pictures a second"
        yield f"{name}, {what}: {rate}, {seconds / copy_s:.2f}× the copy"
    some, on_cpu = photos[:DISTINCT_COVERS], load_method(name, device="cpu")
    keys = on_cpu.register(some, torch.zeros(len(some), 1024, dtype=torch.uint8).numpy())
    differing = on_cpu.read(keys, method.features(some)).mean()
    yield f"{name}: {differing:.3%} of bits differ from the CPU's"


def time_steps(what: str, steps: Steps, device: torch.device, sizes: Sizes) -> tuple[float, str]:
    both = medians_s(*(finished(one, device, sizes.steps) for one in steps), rounds=sizes.rounds)
    fed_s, ready_s = (seconds / sizes.steps for seconds in both)
    return fed_s, f"{what}: {1e3 * fed_s:.1f} ms, {fed_s / ready_s:.2f}× that on a ready batch"


def training(name: str, recipe: Recipe, device: torch.device, sizes: Sizes) -> Iterator[str]:
    total_s = 0.0
    for stage, steps, count in train_steps(recipe, sizes.covers, device):
        step_s, line = time_steps(f"a step of train, {name}, {stage}", steps, device, sizes)
        total_s += step_s * count
        yield line
    yield f"{name} on {sizes.covers:,} covers, from those steps: {total_s / 60:.1f} min"


def finetuning(device: torch.device, sizes: Sizes) -> Iterator[str]:
    with finetune_steps(sizes.covers, device) as steps:
        yield time_steps("a step of finetune", steps, device, sizes)[1]


def transfers() -> Iterator[str]:
    model = nimark.load("paper").to(META)
    photos = torch.from_numpy(pictures(GPU_BATCH)).permute(0, 3, 1, 2)
    yield f"features of {GPU_BATCH} pictures: {count_transfers(lambda: model.features(photos))}"
    for name in ("paper", "full-size"):
        for stage, steps, _ in train_steps(shipped_recipe(name), 64, META):
            yield f"a step of train, {name}, {stage}: {count_transfers(steps.fed)}"
    with finetune_steps(DISTINCT_COVERS, META) as steps:
        yield f"a step of finetune: {count_transfers(steps.fed)}"


def measure(device: torch.device, sizes: Sizes) -> Iterator[str]:
    for name in ("paper", "wide"):
        yield from decoding(name, device, sizes)
    for name in ("paper", "full-size"):
        yield from training(name, shipped_recipe(name), device, sizes)
    yield from finetuning(device, sizes)


if __name__ == "__main__":
    for line in transfers():
        print(line, flush=True)
    if torch.cuda.is_available():
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
        for line in measure(torch.device("cuda"), Sizes()):
            print(line, flush=True)
    else:
        print("The times are unmeasured: torch finds no CUDA device.")
