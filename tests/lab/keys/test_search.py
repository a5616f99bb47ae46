import numpy as np
import torch

import nimark
from nimark.key_fit import KeyFit
from rigs.virtual.covers import builtin_cover


def test_a_key_scores_alike_alone_and_among_others_and_best_on_its_own_cover():
    """False accepts are measured with many keys at once, and must hold for one."""
    model = nimark.load("wide")
    covers = torch.tensor(np.stack([builtin_cover(n, 64) for n in range(4)])).permute(0, 3, 1, 2)
    keys = model.register(covers, torch.zeros(4, 1024))
    fit = KeyFit(model)
    turned = covers.float().mean(1, keepdim=True).rot90(-1, (2, 3)) / 255
    embeddings = fit.embed_turns(turned).flatten(0, 1)

    together = fit.scores(embeddings, keys)

    alone = torch.cat([fit.scores(embeddings, key[None]) for key in keys])
    torch.testing.assert_close(together, alone)
    assert together.argmax(1).tolist() == [1, 5, 9, 13]
