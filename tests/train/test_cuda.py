from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from siamfc import MultiTracker
from siamfc.geometry.boxes import compute_iou
from siamfc.train.engine.batches import DataOptions, Shard
from siamfc.train.engine.trainer import Trainer
from siamfc.train.recipe import find_recipe, read_recipe
from siamfc.train.run import build_task

pytestmark = pytest.mark.slow
requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize("architecture", ["mobile", "alexnet"])
def test_captured_code_never_synchronizes_with_the_device(architecture, sequence_directory, monkeypatch):
    """Meta tensors have no values, so an operation that would synchronize with a GPU fails on them."""
    recipe = read_recipe(find_recipe(f"finetune-{architecture}"), batch_size=2)
    task = build_task(recipe, DataOptions(sequence_directory))
    # The meta device does not support autocast.
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **options: nullcontext())
    module = task.module.to("meta")
    [batch] = task.get_batches(range(1), Shard(torch.device("meta")))
    module.compute_total_loss(module(batch).losses).backward()
    assert all(parameter.grad.is_meta for parameter in module.parameters())
    for spec in module.network.eval().get_export_specs().values():
        assert spec.method(*(tensor.to("meta") for tensor in spec.example_inputs)).is_meta


@requires_gpu
def test_cuda_trackers_on_several_threads_match_the_cpu(images, clip):
    def track_targets(target_count, device="cuda"):
        tracker = MultiTracker(device=device)
        for index in range(target_count):
            tracker.add(images[0], clip.get_ground_truth(0).scale_about_center(1 + index / 30))
        return np.array([[result.box for result in tracker.update(image).values()] for image in images[1:15]])

    first_tracker = MultiTracker(device="cuda")
    target_counts = (1, 3, 7)
    with ThreadPoolExecutor(len(target_counts)) as executor:
        for target_count, boxes in zip(target_counts, executor.map(track_targets, target_counts), strict=True):
            assert compute_iou(boxes, track_targets(target_count, "cpu")).min() > 0.95
    assert MultiTracker(device="cuda").model is first_tracker.model


@requires_gpu
@pytest.mark.parametrize("architecture", ["mobile", "alexnet"])
def test_captured_steps_match_eager_steps(architecture, sequence_directory, tmp_path):
    recipe_path = find_recipe(f"finetune-{architecture}")
    recipe = read_recipe(recipe_path, steps=24, batch_size=8, warmup_steps=10, validation_pairs=8)

    def compute_parameter_change(capturable):
        task = build_task(recipe, DataOptions(sequence_directory))
        task.capturable = capturable
        trainer = Trainer(task, Shard(torch.device("cuda")), tmp_path / f"capturable-{capturable}.pt")
        initial_parameters = parameters_to_vector(trainer.ema_model.parameters())
        trainer.run()
        return parameters_to_vector(trainer.ema_model.parameters()) - initial_parameters

    eager_change = compute_parameter_change(capturable=False)
    captured_change = compute_parameter_change(capturable=True)
    assert (eager_change - captured_change).norm() < 0.3 * eager_change.norm()
