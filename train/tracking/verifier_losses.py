"""The losses of the `verifier` architecture."""

import torch
from torch import Tensor
from torch.nn import functional

from siamfc.networks.verifier import EMBEDDING_DIMENSION, VerifierNetwork
from siamfc.train.engine.task import TrainingModule, TrainingOutput
from siamfc.train.tracking.device_pairs.identity_sampler import IdentityBatch
from siamfc.train.tracking.recipe import IDENTITY_GROUP_SIZE, VerifierRecipe

# The margin loss is a softmax of this multiple of each cosine, less the margin for the true match.
COSINE_SCALE = 20
COSINE_MARGIN = 0.1
# The off-target crops' share of the weight of the verification head's negatives.
OFF_TARGET_WEIGHT = 0.3


class VerifierTrainingModule(TrainingModule):
    network: VerifierNetwork

    def __init__(self, network: VerifierNetwork, recipe: VerifierRecipe) -> None:
        super().__init__(network, recipe.loss_weights.to_dict())

    def forward(self, batch: IdentityBatch) -> TrainingOutput:
        embeddings = self.network.embed(torch.cat([batch.exemplars, batch.search]))
        exemplars, search = embeddings.chunk(2)
        with torch.autocast(embeddings.device.type, enabled=False):
            margin_loss = _compute_margin_loss(embeddings, batch)

        # Each exemplar against each search crop of its group: (groups, IDENTITY_GROUP_SIZE, IDENTITY_GROUP_SIZE).
        logits = self.network.compare(_group(exemplars)[:, :, None], _group(search)[:, None])
        is_other_object = _group(batch.tracks)[:, :, None] != _group(batch.tracks)[:, None]
        is_off_target = _group(batch.is_off_target)
        own_logits = logits.diagonal(dim1=1, dim2=2)
        positive_loss = _compute_masked_mean(functional.softplus(-own_logits), ~is_off_target)
        off_target_loss = _compute_masked_mean(functional.softplus(own_logits), is_off_target)
        group_loss = _compute_masked_mean(functional.softplus(logits), is_other_object)
        negative_loss = group_loss.lerp(off_target_loss, OFF_TARGET_WEIGHT)

        is_top_match = own_logits > logits.masked_fill(~is_other_object, -torch.inf).amax(2)
        losses = {"margin": margin_loss, "verification": (positive_loss + negative_loss) / 2}
        return TrainingOutput(losses, is_top_match.float().where(~is_off_target, torch.nan).flatten())


def _compute_margin_loss(embeddings: Tensor, batch: IdentityBatch) -> Tensor:
    """Return the cross-entropy of finding each crop's other view among all the crops of other objects."""
    tracks = batch.tracks.repeat(2)
    # An off-target crop is a negative for every row.
    key_tracks = torch.cat([batch.tracks, batch.tracks.masked_fill(batch.is_off_target, -1)])
    cosines = embeddings @ embeddings.T / EMBEDDING_DIMENSION
    negative_cosines = cosines.masked_fill(tracks[:, None] == key_tracks, -1)
    positive_cosines = (embeddings * embeddings.roll(len(batch.tracks), 0)).mean(1, keepdim=True)
    logits = torch.cat([positive_cosines - COSINE_MARGIN, negative_cosines], 1) * COSINE_SCALE
    return _compute_masked_mean(-logits.log_softmax(1)[:, 0], ~batch.is_off_target.repeat(2))


def _group(rows: Tensor) -> Tensor:
    return rows.unflatten(0, (-1, IDENTITY_GROUP_SIZE))


def _compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
