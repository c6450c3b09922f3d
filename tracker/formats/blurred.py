"""Blurs a video's frames in order, and reports the spans in which the entire frame had to be hidden."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from siamfc.formats.objects import FrameSpan
from siamfc.geometry.boxes import Box
from siamfc.video.decoding import Frame
from siamfc.visualization.blurring import BlurOptions, blur_boxes, blur_image

EDITING_ADVICE = (
    "Draw the object's box on both sides of each interruption, or mark it absent where it is not in the picture. "
    "Then export as blurred."
)
CONFIRMATION_ADVICE = f"To confirm a span, run `siamfc annotate` on the video or its project. {EDITING_ADVICE}"


class FrameBlurrer:
    def __init__(self, options: BlurOptions) -> None:
        self._options = options
        self.frame_count = 0
        self.hidden_frame_count = 0
        self._previous_index = -1
        # By the name of the object that is lost or unconfirmed.
        self._hidden_spans: dict[str, list[FrameSpan]] = defaultdict(list)

    def blur_frame(self, frame: Frame, boxes: Iterable[Box], unconfirmed_names: Collection[str]) -> None:
        """Hide `boxes` in `frame.image`. An unconfirmed object could be anywhere, so it hides the entire frame."""
        if unconfirmed_names:
            blur_image(frame.image, self._options)
            self.hidden_frame_count += 1
        else:
            blur_boxes(frame.image, boxes, self._options)
        for name in unconfirmed_names:
            spans = self._hidden_spans[name]
            # Indices skip where a live source dropped frames.
            is_continued = spans and spans[-1].stop > self._previous_index
            spans.append(FrameSpan(spans.pop().start if is_continued else frame.index, frame.index + 1))
        self.frame_count += 1
        self._previous_index = frame.index

    def format_review(self, confirmation_advice: str = CONFIRMATION_ADVICE) -> str:
        """Describe the spans to review. `confirmation_advice` follows them, if there are any."""
        return format_hidden_spans(self._hidden_spans, self.hidden_frame_count, self.frame_count, confirmation_advice)


def format_hidden_spans(
    spans_by_name: Mapping[str, Iterable[FrameSpan]], hidden_frame_count: int, frame_count: int, advice: str
) -> str:
    """Describe each object's spans to review. `advice` follows them, if there are any."""
    if not hidden_frame_count:
        return "No interruption was detected. Watch the video before you publish it."
    heading = (
        f"{hidden_frame_count} of {frame_count} frames are hidden entirely, "
        "because an object is lost or its identity is unconfirmed. Review these frames:"
    )
    return "\n".join([heading, *(format_spans(name, spans) for name, spans in spans_by_name.items()), advice])


def format_spans(name: str, spans: Iterable[FrameSpan]) -> str:
    """Return an indented line such as "Ann: 3, 20 to 54"."""
    texts = [str(start) if stop - start == 1 else f"{start} to {stop - 1}" for start, stop in spans]
    return f"  {name}: {', '.join(texts)}"
