"""A matcher's losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.networks.matcher import MatcherNetwork
from siamfc.train.engine.task import TrainingModule, TrainingOutput
from siamfc.train.reid.best_checkpoint import BestCheckpoint
from siamfc.train.reid.dcl import DclHead
from siamfc.train.reid.recipe import MatcherRecipe
from siamfc.train.reid.sampler import ANCHOR, NEGATIVE, POSITIVE, IdentitySample

COSFACE_SCALE = 30
CLASS_CENTER_INITIAL_STD = 0.02
LABEL_SMOOTHING = 0.1
# With negatives = "batch", each anchor has this many nearest negatives. More distant ones have almost no gradient.
BATCH_NEGATIVE_COUNT = 8


class MatcherTrainingModule(TrainingModule):
    """Computes those of the losses `adversarial`, `alignment`, `classification` and `pair` that the recipe selects.

    With a classification loss, the pair loss trains only the verification head, on detached embeddings.

    Args:
        network: The network to train.
        recipe: Selects and weights the losses.
        class_count: The number of identities, including pseudo-identities.
        image_count: The number of training images.
    """

    network: MatcherNetwork
    # Mined in each epoch. As a buffer it is in the checkpoint, so a resumed run has the same pairs.
    hard_negative_indices: Tensor

    def __init__(self, network: MatcherNetwork, recipe: MatcherRecipe, class_count: int, image_count: int) -> None:
        super().__init__(network, recipe.loss_weights.to_dict() | {"alignment": recipe.alignment_weight})
        self._recipe = recipe
        self._has_classification_loss = recipe.loss in ("margin", "classes")
        # A cosine head needs no training beside a classification loss.
        self._has_pair_loss = not self._has_classification_loss or network.settings.head != "cosine"
        self.register_buffer("hard_negative_indices", torch.arange(image_count))
        self.best_checkpoint = BestCheckpoint()
        if recipe.loss == "margin":
            centers = torch.randn(class_count, network.embedding_dimension) * CLASS_CENTER_INITIAL_STD
            self.class_centers = nn.Parameter(centers)
        if recipe.dcl == "full":
            self.dcl_head = DclHead(network.embedding.channels)

    @property
    def uses_mined_negatives(self) -> bool:
        return self._has_pair_loss and self._recipe.negatives == "assignment"

    @property
    def view_count(self) -> int:
        """The number of images that each sample must have."""
        if self.uses_mined_negatives:
            return NEGATIVE + 1
        return POSITIVE + 1 if self._has_pair_loss else ANCHOR + 1

    def forward(self, batch: IdentitySample[Tensor]) -> TrainingOutput:
        images = batch.images.flatten(0, 1)
        labels = batch.labels
        if self._recipe.dcl != "off":
            # The shuffled copies are additional samples, with the labels of their originals.
            images = torch.cat([images, batch.shuffled_images.flatten(0, 1)])
            labels = labels.repeat(2, 1)
        feature_maps = self.network.embedding(images)
        pooled_features = self.network.pool_features(feature_maps)

        losses: dict[str, Tensor] = {}
        if self._recipe.dcl == "full":
            losses |= self.dcl_head(feature_maps, batch.tile_permutations.flatten(0, 1))
        if self._has_classification_loss:
            compute_loss = self._compute_cosface_loss if self._recipe.loss == "margin" else self._compute_softmax_loss
            losses["classification"] = compute_loss(pooled_features, labels.flatten())
            pooled_features = pooled_features.detach()
        if self._has_pair_loss:
            embeddings = self.network.normalize_embeddings(pooled_features).unflatten(0, labels.shape)
            losses["pair"] = self._compute_pair_loss(embeddings, labels)
        return TrainingOutput(losses)

    def _compute_softmax_loss(self, pooled_features: Tensor, labels: Tensor) -> Tensor:
        logits = self.network.classifier(pooled_features).float()
        return functional.cross_entropy(logits, labels, label_smoothing=LABEL_SMOOTHING)

    def _compute_cosface_loss(self, pooled_features: Tensor, labels: Tensor) -> Tensor:
        dot_products = (functional.normalize(pooled_features) @ self.class_centers.T).float()
        cosines = dot_products * self.class_centers.square().sum(1).rsqrt()
        margins = torch.zeros_like(cosines).scatter_(1, labels[:, None], self._recipe.margin)
        return functional.cross_entropy((cosines - margins) * COSFACE_SCALE, labels)

    def _compute_pair_loss(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        """Average the mean loss of the positive pairs and that of the negative pairs.

        `embeddings` is (samples, views, dimension), and `labels` is (samples, views).
        """
        anchors = embeddings[:, ANCHOR]
        positives = embeddings[:, POSITIVE]
        if self.uses_mined_negatives:
            negatives = embeddings[:, NEGATIVE:]
            negative_labels = labels[:, NEGATIVE:]
        else:
            sample_indices = self._select_batch_negatives(anchors, positives, labels)
            negatives = positives[sample_indices]
            negative_labels = labels[sample_indices, POSITIVE]

        # The first column is the positive pair, and the others are negative pairs.
        logits = self.network.compare(anchors[:, None], torch.cat([positives[:, None], negatives], 1))
        negative_margins = torch.cat([-logits[:, :1], logits[:, 1:]], 1)
        if self._recipe.loss == "hinge":
            pair_losses = (1 + negative_margins).relu()
        else:
            pair_losses = functional.softplus(negative_margins)
        positive_loss = pair_losses[:, 0].mean()
        # A selected negative may have the anchor's identity, if the batch has too few others.
        is_true_negative = negative_labels != labels[:, ANCHOR, None]
        negative_loss = pair_losses[:, 1:].where(is_true_negative, 0).sum() / is_true_negative.sum().clamp(min=1)
        return (positive_loss + negative_loss) / 2

    def _select_batch_negatives(self, anchors: Tensor, positives: Tensor, labels: Tensor) -> Tensor:
        """Return a row for each anchor, with the indices of the samples whose positives are its negatives."""
        if self._recipe.negatives == "random":
            # The samples are in random order, so the previous one is a random choice.
            return torch.arange(len(labels), device=labels.device).roll(1)[:, None]
        distances = torch.cdist(anchors.detach(), positives.detach()).float()
        distances = distances.masked_fill(labels[:, ANCHOR, None] == labels[:, POSITIVE], torch.inf)
        return distances.topk(min(BATCH_NEGATIVE_COUNT, len(labels)), largest=False).indices
