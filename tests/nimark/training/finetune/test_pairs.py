from contextlib import closing
from itertools import islice

import torch
from hypothesis import given
from hypothesis import strategies as st

from nimark.training.finetune.pairs import PairFile, pack, unpack

CPU = torch.device("cpu")


@given(st.integers(1, 20), st.integers(1, 8), st.integers(0, 9))
def test_each_epoch_has_every_row_and_a_batch_depends_only_on_its_step(count, size, first):
    with closing(PairFile()) as pairs:
        for number in range(count):
            pairs.add(pack(torch.full((2, 3), number), torch.tensor(-number)), number)

        def batches(start, steps):
            with closing(pairs.batches(size, 0, start, CPU)) as stream:
                return torch.stack(list(islice(stream, steps)))

        rows = batches(0, first + count)
        assert torch.equal(batches(first, 1)[0], rows[first])
    blocks, negatives = unpack(rows.flatten(0, 1), (2, 3), ())
    assert torch.equal(blocks[:, 1, 2], -negatives)
    for epoch in (-negatives[: size * count]).view(size, count):
        assert sorted(epoch.tolist()) == list(range(count))


def test_the_file_leaves_nothing_behind(tmp_path):
    with closing(PairFile(tmp_path)) as pairs:
        pairs.add(torch.ones(5), 7)
        assert [rows.tolist() for rows in pairs.in_order(4, CPU)] == [[[1.0] * 5]]
    assert list(tmp_path.iterdir()) == []
