"""Where a model runs."""

import torch

from nimark.errors import NimarkError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` takes CUDA, then Apple's MPS, then the CPU. `cuda:1` names one of several GPUs."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cuda"] * bool(gpus) + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    wanted = present[0] if name == "auto" else str(name).removesuffix(":0")
    if wanted in present + gpus:
        return torch.device(wanted)
    if wanted.partition(":")[0] in ("cuda", "mps"):
        raise NimarkError(
            f"The device {wanted!r} is not available to torch {torch.__version__} here. "
            "Check the driver and the torch build, or use --device cpu."
        )
    raise NimarkError(f"Unknown device {wanted!r}. Choose auto, cpu, cuda or mps.")
