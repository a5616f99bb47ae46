"""The decoder: a key's plane and a photo's feature bits back to the message."""

import torch
from torch import Tensor, nn

from nimark.encoder import Pointwise, to_unit_range
from nimark.sg_xor import Estimator, binarise


class Decoder(nn.Module):
    """Learns to undo the encoder's fusion. Nothing tells it that this is an XOR."""

    def __init__(self) -> None:
        super().__init__()
        self.message_reverse = Pointwise(2)

    def forward(self, plane: Tensor, features: Tensor, estimator: Estimator = "sg-xor") -> Tensor:
        """Map a key's plane and the chosen features, each (N, 1, 32, 32), to soft bits."""
        image = binarise(to_unit_range(features), estimator)
        soft: Tensor = self.message_reverse(torch.cat([plane, image], 1))
        return soft.flatten(1)

    @torch.no_grad()
    def look_up(self, plane: Tensor, image: Tensor) -> Tensor:
        """Compute `forward`, rounded, for uint8 bits, from a table of its four possible inputs."""
        cases = torch.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
        device = next(self.parameters()).device
        outputs = self.message_reverse(cases.view(4, 2, 1, 1).to(device)).flatten().tolist()
        table = sum(1 << case for case, output in enumerate(outputs) if output > 0.5)
        case = torch.add(image, plane, alpha=2)
        return (torch.full_like(case, table) >> case).bitwise_and_(1)
