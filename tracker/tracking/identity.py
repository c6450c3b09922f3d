"""One target's identity: the embeddings that are known to be the target, and those that are known not to be."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.inference.verifier_graphs import Verifier
from siamfc.tracking.target import Verification

# The first embedding, which is never replaced, and later ones.
MAX_TRUSTED_COUNT = 6
MAX_DISTRACTOR_COUNT = 32
MAX_REJECTED_COUNT = 8
# The prototype is the first embedding plus a sum of the later ones, which decays by this factor at each addition.
PROTOTYPE_DECAY = 0.9
# The prototype's weight in a logit. The most similar trusted embedding has the rest.
PROTOTYPE_WEIGHT = 0.5
# The usual logit is a moving average of the trusted embeddings' own logits, from this initial value.
INITIAL_USUAL_LOGIT = 4.0
USUAL_LOGIT_EMA_RATE = 0.2
# A distractor whose own logit is this far below the usual one has a separation of 1.
FULL_SEPARATION_LOGIT = 3.0


class _Distractor(NamedTuple):
    embedding: np.ndarray
    separation: float
    # The highest logit that a match with it counts as.
    max_logit: float = math.inf
    # Its own logit as the target.
    logit: float = -math.inf
    # The memory of the target that it is, if any.
    owner: IdentityMemory | None = None

    def can_be_at(self, box: Box | None) -> bool:
        """Another target that is tracked with confidence somewhere else cannot also be at `box`."""
        owner_box = self.owner.tracked_box if self.owner else None
        return box is None or owner_box is None or owner_box.intersects(box)


class IdentityMemory:
    def __init__(self, verifier: Verifier, initial_embedding: np.ndarray) -> None:
        self.prototype = initial_embedding
        self.usual_logit = INITIAL_USUAL_LOGIT
        # The highest logit that a distractor has had.
        self.lookalike_logit = -math.inf
        # The target's box while its state is TRACKING, for the memories that have it as a distractor.
        self.tracked_box: Box | None = None
        self._verifier = verifier
        self._trusted = [initial_embedding]
        self._embedding_sum = np.zeros_like(initial_embedding)
        self._distractors: deque[_Distractor] = deque(maxlen=MAX_DISTRACTOR_COUNT)
        self._rejected: deque[_Distractor] = deque(maxlen=MAX_REJECTED_COUNT)

    def verify_embedding(self, embedding: np.ndarray, box: Box | None = None) -> Verification:
        """`box` is its location. Only the nearest embedding of each kind, by cosine, is compared by the head."""
        references = [self._trusted[0], self.prototype, self._trusted[_find_nearest_index(embedding, self._trusted)]]
        distractors = [other for other in (*self._distractors, *self._rejected) if other.can_be_at(box)]
        if distractors:
            distractor = distractors[_find_nearest_index(embedding, [other.embedding for other in distractors])]
            references.append(distractor.embedding)
        logits = self._verifier.compare_embeddings(embedding, np.array(references)).tolist()
        initial_logit, prototype_logit, trusted_logit = logits[:3]
        logit = trusted_logit + PROTOTYPE_WEIGHT * (prototype_logit - trusted_logit)
        if not distractors:
            return Verification(embedding, logit, initial_logit)
        # The limit keeps a mistaken distractor from blocking a clear match.
        excess = min(logits[3], distractor.max_logit, self.usual_logit) - logit
        return Verification(embedding, logit, initial_logit, excess, distractor.separation)

    def compute_lookalike_logit(self, box: Box) -> float:
        """Return the highest logit of a distractor that can be at `box`."""
        return max((other.logit for other in self._distractors if other.can_be_at(box)), default=-math.inf)

    def add_trusted(self, verification: Verification) -> None:
        """When the memory is full, replace the most similar later embedding, so that the rest stay diverse."""
        embedding = verification.embedding
        self.usual_logit += (verification.logit - self.usual_logit) * USUAL_LOGIT_EMA_RATE
        self._embedding_sum = self._embedding_sum * PROTOTYPE_DECAY + embedding
        total = self._trusted[0] + self._embedding_sum
        self.prototype = total / np.sqrt(np.square(total).mean())
        if len(self._trusted) < MAX_TRUSTED_COUNT:
            self._trusted.append(embedding)
        else:
            self._trusted[1 + _find_nearest_index(embedding, self._trusted[1:])] = embedding
        self._rejected.clear()

    def add_distractor(self, embedding: np.ndarray, owner: IdentityMemory | None = None) -> None:
        """Remember an object that was seen at the same time as the target."""
        if any(embedding is distractor.embedding for distractor in self._distractors):
            return
        verification = self.verify_embedding(embedding)
        separation = min(max((self.usual_logit - verification.logit) / FULL_SEPARATION_LOGIT, 0), 1)
        self._distractors.append(_Distractor(embedding, separation, logit=verification.logit, owner=owner))
        self.lookalike_logit = max(self.lookalike_logit, verification.logit)

    def add_rejected(self, verification: Verification) -> None:
        """Remember a box that was taken for a distractor, until the target is next trusted.

        The next frame's box of the same object matches it almost perfectly, which counts for no more than the original.
        """
        distractor_logit = verification.logit + verification.distractor_excess
        self._rejected.append(_Distractor(verification.embedding, verification.distractor_separation, distractor_logit))


def _find_nearest_index(embedding: np.ndarray, others: Sequence[np.ndarray]) -> int:
    return int((np.array(others) @ embedding).argmax())
