"""Key bindings that both demonstrations share."""

from siamfc.visualization.window import ESCAPE_KEY

QUIT_KEYS = (ESCAPE_KEY, ord("q"))
