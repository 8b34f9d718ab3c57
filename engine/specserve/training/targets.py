"""A head's training targets and loss: the model's next-token distributions and final states."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from specserve.models.block_head import BlockHead
from specserve.models.heads import Head
from specserve.training.blocks import draft_blocks
from specserve.training.dataset import Dataset, TrainingBatch
from specserve.training.unroll import unroll

STEP_DECAY = 0.8
# A whole state says far more than one token does, which counts when text is scarce.
STATE_WEIGHT = 3.0
# Only the likeliest token is ever proposed, so labels are sharpened towards it.
LABEL_TEMPERATURE = 0.7
# A batch is scored against this many tokens: its own labels, and the commonest of the rest.
SAMPLED_VOCABULARY = 5120


@dataclass
class Targets:
    dataset: Dataset
    embedding: Tensor  # The target's, frozen, as is its output layer.
    output: Tensor
    token_frequency: Tensor
    vocabulary: Tensor
    state_scale: Tensor

    def loss(self, head: Head | BlockHead, rows: TrainingBatch, steps: int) -> Tensor:
        columns = self._likely_tokens(rows)
        column_of = torch.full_like(self.token_frequency, -1, dtype=torch.long)
        column_of[columns] = torch.arange(len(columns), device=columns.device)
        label_columns = column_of[rows.label_ids]
        labels = F.normalize(rows.label_probs ** (1 / LABEL_TEMPERATURE), p=1, dim=-1)
        labels = labels * (label_columns >= 0)

        total, output = labels.new_zeros(()), self.output[columns].float()
        weight = torch.ones_like(rows.tokens, dtype=labels.dtype)
        next_columns = column_of[rows.tokens.roll(-1, 1)]
        for step, features in enumerate(self._features(head, rows, steps)):
            scored = rows.answering.clone()
            scored[:, :step] = False
            log_probs = (features[scored] @ output.T).float().log_softmax(-1)
            chosen = log_probs.gather(1, label_columns[scored].clamp(min=0))
            token_loss = -(weight[scored] * (labels[scored] * chosen).sum(-1)).sum()
            error = ((features - rows.final_states) / self.state_scale).square().mean(-1)
            state_loss = (weight * error)[:, step:].mean()
            total = total + token_loss / scored.sum().clamp(min=1) + STATE_WEIGHT * state_loss
            if isinstance(head, BlockHead):
                # A mask cannot see the guesses before it, and counts only where those are right.
                # The root keeps it learning while they are still mostly wrong.
                chance = torch.zeros_like(weight)
                chance[scored] = _chance_of(next_columns[scored], log_probs.detach())
                weight = (weight * chance.sqrt()).roll(1, 1)
            else:
                weight = weight * STEP_DECAY
        return total

    @torch.no_grad()
    def count_correct(self, head: Head | BlockHead, rows: TrainingBatch, steps: int) -> Tensor:
        """For each step, how many of its guesses are the target's likeliest token."""
        output = self.output[self.vocabulary].float()
        counts = []
        for features in self._features(head, rows, steps):
            guesses = self.vocabulary[(features[rows.answering] @ output.T).argmax(-1)]
            counts.append((guesses == rows.label_ids[rows.answering][:, 0]).sum())
        return torch.stack(counts)

    def _features(self, head: Head | BlockHead, rows: TrainingBatch, steps: int) -> list[Tensor]:
        prefix_states = self.dataset.prefix_states.to(self.embedding.device)
        embeddings = self.embedding[rows.tokens].float()
        if isinstance(head, BlockHead):
            states = torch.cat([prefix_states.expand(len(embeddings), -1, -1), rows.states], 1)
            mask = self.embedding[head.mask_token].float()
            return list(draft_blocks(head, states, embeddings, mask, steps))
        prefix = self.embedding[self.dataset.prefix_tokens].float(), prefix_states
        return list(unroll(head, prefix, embeddings, rows.states, steps))

    def _likely_tokens(self, rows: TrainingBatch) -> Tensor:
        in_batch = rows.label_probs.flatten() / rows.tokens.numel()
        frequency = self.token_frequency.index_add(0, rows.label_ids.flatten(), in_batch)
        return frequency.topk(min(SAMPLED_VOCABULARY, len(frequency))).indices


def _chance_of(columns: Tensor, log_probs: Tensor) -> Tensor:
    """A column of -1 stands for a token that was not scored."""
    return log_probs.gather(1, columns.clamp(min=0)[:, None])[:, 0].exp() * (columns >= 0)
