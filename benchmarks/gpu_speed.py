"""Times decoding on a GPU from pinned uint8 batches, against only copying them to the GPU.

python -m benchmarks.gpu_speed
"""

import numpy as np
import torch

import nimark
from benchmarks.timing import medians_s
from rigs.virtual.covers import builtin_cover

COVERS, COPIES = 32, 32


def report(name: str, photos: torch.Tensor) -> None:
    model, on_cpu = nimark.load(name, "cuda"), nimark.load(name)
    keys = model.register(photos, torch.zeros(len(photos), 1024))

    def decode() -> torch.Tensor:
        return model.read(keys, model.features(photos, mixed_precision=True))

    def copy() -> None:
        photos.to("cuda", non_blocking=True)
        torch.cuda.synchronize()

    differing = (decode()[:COVERS] != on_cpu.decode(keys[:COVERS], photos[:COVERS])).float().mean()
    decode_s, copy_s = medians_s(decode, copy, rounds=9)
    print(
        f"{name} on {torch.cuda.get_device_name()}: {len(photos) / decode_s:,.0f} pictures a "
        f"second, {decode_s / copy_s:.2f}× the copy; {differing:.3%} of bits differ from the CPU's"
    )


if __name__ == "__main__":
    if torch.cuda.is_available():
        covers = torch.from_numpy(np.stack([builtin_cover(seed) for seed in range(COVERS)]))
        pinned = covers.repeat(COPIES, 1, 1, 1).pin_memory().permute(0, 3, 1, 2)
        for model_name in ("paper", "wide"):
            report(model_name, pinned)
    else:
        print("unmeasured: torch finds no CUDA device")
