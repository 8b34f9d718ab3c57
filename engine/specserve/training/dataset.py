"""The target's saved text, as batches for a head."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor


@dataclass
class TrainingBatch:
    """[rows, length, ...]. At each position: a token, the states before it, and what follows it."""

    tokens: Tensor
    states: Tensor
    final_states: Tensor  # The target's, once it has read the token.
    label_ids: Tensor
    label_probs: Tensor
    answering: Tensor


class Dataset:
    def __init__(self, files: Sequence[Path], columns: slice, hidden_size: int) -> None:
        """`columns` picks the head's part of the saved states, whose last part is the final one."""
        self._shards = [load_file(file) for file in files]
        self._columns, self._hidden_size = columns, hidden_size
        first = self._shards[0]
        self._shard_rows, self.length = first["tokens"].shape
        self.rows = len(files) * self._shard_rows
        self._prefix = first["opening_states"][:, columns].float()
        self.prefix_tokens, self.prefix_states = first["opening_tokens"][1:], self._prefix[:-1]

    def batch(self, indices: Sequence[int], device: torch.device) -> TrainingBatch:
        locations = [divmod(index, self._shard_rows) for index in indices]

        def gather(key: str) -> Tensor:
            return torch.stack([self._shards[shard][key][row] for shard, row in locations]).to(
                device
            )

        saved = gather("states")
        start = self._prefix[-1].to(device).expand(len(indices), 1, -1)
        return TrainingBatch(
            tokens=gather("tokens"),
            states=torch.cat([start, saved[:, :-1, self._columns].float()], 1),
            final_states=saved[..., -self._hidden_size :].float(),
            label_ids=gather("label_ids").long(),
            label_probs=gather("label_probs").float(),
            answering=gather("answering"),
        )

    def token_frequency(self, vocab_size: int) -> Tensor:
        """How often the target would write each token. Smoother than counting what it wrote."""
        frequency = torch.zeros(vocab_size)
        for shard in self._shards:
            ids, probs = (shard[key][shard["answering"]] for key in ("label_ids", "label_probs"))
            frequency.index_add_(0, ids.flatten(), probs.flatten().float())
        return frequency / frequency.sum()
