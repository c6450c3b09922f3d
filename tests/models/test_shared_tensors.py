import numpy as np

from siamfc.models.shared_tensors import remove_shared_tensors, restore_shared_tensors


def test_shared_tensors_are_removed_and_restored():
    first, second, unused = np.random.default_rng(0).integers(-127, 128, (3, 40, 40), np.int8)
    state = {"second": second, "first": first, "first_copy": first.copy(), "unused": unused, "small": first[0]}
    graph = b"header" + first.tobytes() + b"node" + second.tobytes() + b"end"
    remainder, references = remove_shared_tensors(graph, state)
    assert remainder == b"headernodeend"
    assert restore_shared_tensors(remainder, references, state) == graph
