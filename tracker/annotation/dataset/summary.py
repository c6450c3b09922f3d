"""The counts of a training set."""

from collections import Counter
from dataclasses import dataclass, field

from siamfc.annotation.dataset.splitting import SPLITS
from siamfc.formats.importing import describe_counts


@dataclass
class DatasetSummary:
    """What a training set contains.

    Attributes:
        class_ids: Each class's id from 0, by name. COCO's ids are 1 higher.
        image_counts: The images, by split: "train" or "val".
        box_counts: The boxes, by split and then by class name.
        video_names: The videos that have images in each split.
        frame_counts: The frames that were left out, or that need review, by description.
    """

    class_ids: dict[str, int]
    image_counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(SPLITS, 0))
    box_counts: dict[str, Counter[str]] = field(default_factory=lambda: {split: Counter() for split in SPLITS})
    video_names: dict[str, list[str]] = field(default_factory=lambda: {split: [] for split in SPLITS})
    frame_counts: Counter[str] = field(default_factory=Counter)

    def describe(self) -> str:
        """Describe the set.

        Returns:
            `format_table`, followed by a sentence for each of `frame_counts`.
        """
        return "\n".join([self.format_table(), *describe_counts(self.frame_counts)])

    def format_table(self) -> str:
        """Format the counts.

        Returns:
            Aligned lines: the boxes of each class, the images and the videos, in each split.
        """
        rows = [["Id", "Class", *SPLITS]]
        for name, class_id in self.class_ids.items():
            rows.append([str(class_id), name, *(str(self.box_counts[split][name]) for split in SPLITS)])
        rows.append(["", "Images", *(str(self.image_counts[split]) for split in SPLITS)])
        rows.append(["", "Videos", *(str(len(self.video_names[split])) for split in SPLITS)])
        name_width = max(len(name) for _, name, *_ in rows)
        return "\n".join(
            f"{class_id:>4}  {name:<{name_width}}" + "".join(f"{count:>10}" for count in counts)
            for class_id, name, *counts in rows
        )
