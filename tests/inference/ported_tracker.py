"""docs/porting.md, implemented on `cv2.dnn` without importing siamfc."""

import json
from types import SimpleNamespace

import cv2
import numpy as np


class PortedTracker:
    """Boxes are arrays of cx, cy, w and h, except in the arguments and results, where they are x, y, w and h."""

    def __init__(self, directory, frame, box):
        self.settings = SimpleNamespace(**json.loads((directory / "settings.json").read_text()))
        self.nets = {name: cv2.dnn.readNetFromONNX(str(directory / f"{name}.onnx")) for name in self.settings.graphs}
        height, width = frame.shape[:2]
        self.padding_color = frame[:: max(height // 64, 1), :: max(width // 64, 1)].mean((0, 1)).tolist()
        self.first_size = np.array(box[2:], float)
        self.state_box = np.array([*(box[:2] + self.first_size / 2), *self.first_size])
        exemplar = self.crop_frame(frame, np.full(2, self.settings.exemplar_size))
        template = self.run_graph("template", exemplar=exemplar, box_size=[self.first_size / self.scale])
        self.templates = np.concatenate([template, template], 1)
        self.mean_logit = None
        self.frames_since_update = 0
        self.may_reduce = False

    @property
    def scale(self):
        size = self.state_box[2:]
        return np.sqrt(np.prod(size + size.mean())) / self.settings.exemplar_size

    @property
    def bias(self):
        if self.mean_logit is None:
            return 0
        return self.settings.score_adaptation_weight * (self.mean_logit - self.settings.reference_logit)

    @property
    def reduced_size(self):
        settings = self.settings
        cell_count = round((self.state_box[2] - self.state_box[3]) / self.scale / 2 / settings.stride)
        limit = settings.reduced_search_max_aspect_cells
        k = np.clip(cell_count, -limit, limit) * settings.stride
        return settings.reduced_search_size + np.array([k, -k])

    def run_graph(self, name, **inputs):
        for input_name, value in inputs.items():
            dtype = self.settings.graphs[name]["inputs"][input_name]["type"]
            self.nets[name].setInput(np.ascontiguousarray(value, dtype), input_name)
        return self.nets[name].forward().copy()

    def crop_frame(self, frame, size):
        origin = self.state_box[:2] - 0.5 - (size - 1) / 2 * self.scale
        matrix = np.column_stack([np.eye(2) * self.scale, origin])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(frame, matrix, size.tolist(), flags=flags, borderValue=self.padding_color)[None]

    def get_graph_inputs(self, result):
        box = np.array([*(result.next_box[:2] - self.state_box[:2]), *result.next_box[2:]]) / self.scale
        return {"templates": self.templates, "features": result.features, "box": box[None]}

    def search_frame(self, frame, size):
        settings = self.settings
        column_count, row_count = size // settings.stride
        cells = self.run_graph("search", crop=self.crop_frame(frame, size), templates=self.templates)[0]
        indices = np.flatnonzero(cells[0] >= 0.15 * cells[0].max())
        quality, logits = cells[0, indices], cells[5, indices]
        grid = np.column_stack([indices % column_count, indices // column_count]) * settings.stride
        grid = grid + settings.cell_offset - size / 2
        centers, sizes = grid + cells[1:3, indices].T, cells[3:5, indices].T

        a, b = np.log(sizes * self.scale / self.state_box[2:]).T
        penalty = np.exp(-settings.size_penalty * (abs(a + b) / 2 + abs(a - b)))
        window = np.cos(np.pi * grid / settings.search_size).prod(1) ** 2
        weight = settings.window_weight
        best = np.argmax((1 - weight) * penalty * quality / quality.max() + weight * window)

        is_voter = (abs(centers - centers[best]) < 0.15 * sizes[best]).all(1)
        vote = np.average(np.hstack([centers, sizes]), 0, is_voter * quality**2) * self.scale
        r = settings.size_update_rate * penalty[best] * quality[best]
        s = r + (1 - r) * settings.output_size_gain
        center, old_size = self.state_box[:2] + vote[:2], self.state_box[2:]
        next_box, output_box = (np.hstack([center, old_size * (vote[2:] / old_size) ** rate]) for rate in (r, s))
        features = cells[6:].reshape(1, -1, row_count, column_count)
        result = SimpleNamespace(next_box=next_box, output_box=output_box, features=features)

        logit = float(logits[is_voter].max()) - self.bias
        if compute_sigmoid(logit) <= settings.verification_threshold:
            logit += float(self.run_graph("verify_candidate", **self.get_graph_inputs(result)).mean()) / 2
        result.score = compute_sigmoid(logit)
        return result

    def check_fit(self, result):
        [box] = self.get_graph_inputs(result)["box"]
        is_inside = (2 * abs(box[:2]) + box[2:] < self.reduced_size - 2 * self.settings.reduced_search_margin).all()
        return is_inside and result.score > self.settings.reduced_search_threshold

    def update(self, frame):
        settings = self.settings
        result = reduced = self.search_frame(frame, self.reduced_size) if self.may_reduce else None
        if reduced is None or not self.check_fit(reduced):
            result = self.search_frame(frame, np.full(2, settings.search_size))
            if reduced and compute_iou(reduced.next_box, result.next_box) > 0.5:
                result.score = (result.score + reduced.score) / 2

        frame_size = frame.shape[1::-1]
        limits = ([0, 0, *np.minimum(4, self.first_size)], [*frame_size, *np.maximum(frame_size, self.first_size)])
        result.next_box = result.next_box.clip(*limits)
        self.may_reduce = self.check_fit(result)
        z = np.log((result.score + 1e-7) / (1 - result.score + 1e-7)) + self.bias
        self.mean_logit = z if self.mean_logit is None else self.mean_logit + 0.05 * (z - self.mean_logit)
        self.frames_since_update += 1
        is_due = self.frames_since_update >= settings.template_update_interval
        if is_due and result.score > settings.template_update_threshold:
            self.frames_since_update = 0
            inputs = self.get_graph_inputs(result)
            self.templates = self.run_graph("update_template", **inputs, rate=[settings.template_update_rate])

        self.state_box = result.next_box
        lost = result.score < settings.lost_threshold
        box = result.next_box if lost else result.output_box.clip(*limits)
        return np.hstack([box[:2] - box[2:] / 2, box[2:]]), result.score, lost


def compute_sigmoid(logit):
    return 1 / (1 + np.exp(-logit))


def compute_iou(first, second):
    ends = np.minimum(first[:2] + first[2:] / 2, second[:2] + second[2:] / 2)
    starts = np.maximum(first[:2] - first[2:] / 2, second[:2] - second[2:] / 2)
    intersection = (ends - starts).clip(0).prod()
    return intersection / (first[2:].prod() + second[2:].prod() - intersection)
