"""Stores a tensor once, where a weights file would otherwise repeat its bytes in the state and in each graph."""

from typing import NamedTuple

import numpy as np

# A smaller tensor saves too little to be worth a reference.
MIN_SHARED_BYTES = 1024


class TensorReference(NamedTuple):
    """The bytes of the state's tensor `name` begin at `offset` of the complete graph."""

    offset: int
    name: str


def remove_shared_tensors(graph: bytes, state: dict[str, np.ndarray]) -> tuple[bytes, list[TensorReference]]:
    """Return a serialized graph without the bytes that it has in common with `state`, and where they belong."""
    matches = []
    for name, tensor in state.items():
        if tensor.nbytes >= MIN_SHARED_BYTES and (offset := graph.find(tensor.tobytes())) >= 0:
            matches.append(TensorReference(offset, name))
    references = []
    parts = []
    position = 0
    for reference in sorted(matches):
        # Tensors with equal values match the same bytes.
        if reference.offset >= position:
            references.append(reference)
            parts.append(graph[position : reference.offset])
            position = reference.offset + state[reference.name].nbytes
    return b"".join([*parts, graph[position:]]), references


def restore_shared_tensors(graph: bytes, references: list[TensorReference], state: dict[str, np.ndarray]) -> bytes:
    """Invert `remove_shared_tensors`."""
    parts = []
    position = 0
    restored_count = 0
    for offset, name in references:
        stop = offset - restored_count
        parts += [graph[position:stop], state[name].tobytes()]
        position = stop
        restored_count += state[name].nbytes
    return b"".join([*parts, graph[position:]])
