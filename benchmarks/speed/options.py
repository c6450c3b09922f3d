"""The options of the speed benchmark."""

from dataclasses import dataclass

from siamfc.errors import InputError

# Width and height.
FRAME_SIZES = {"320x240": (320, 240), "720p": (1280, 720), "1080p": (1920, 1080), "4k": (3840, 2160)}


@dataclass(frozen=True)
class SpeedOptions:
    """A value of None selects the default, which differs between real footage and rendered video."""

    # Keys of `FRAME_SIZES`.
    frame_size_names: list[str] | None
    # The numbers of simultaneous targets.
    target_counts: list[int]
    # On real footage, only commands have rounds.
    round_count: int | None
    # The most frames that are timed in one sequence, or in one round on rendered video.
    frame_count: int | None
    # Whether to time whole commands as well as the Python API.
    include_commands: bool
    # The length of the commands' videos of real footage.
    video_seconds: int

    def __post_init__(self) -> None:
        for name in self.frame_size_names or ():
            if name not in FRAME_SIZES:
                raise InputError(f"There is no size {name}. Expected {', '.join(FRAME_SIZES)}.")
