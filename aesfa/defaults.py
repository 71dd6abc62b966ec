"""Defaults and choices that the library, the command line and the app share. Importing this is instant."""

MODELS = ("aesfa", "live", "grin")
MODEL = "aesfa"
CPU_VIDEO_MODEL = "live"
"""What the command line and the app take for video and the webcam, unless there is a GPU."""

DEVICE = "auto"
PRECISIONS = ("auto", "float32")
PRECISION = PRECISIONS[0]

STYLE_SIZE = 512
STYLE_SIZES = range(16, 2049)

STRENGTH = 1.0
KEEP_COLOURS = False
BAND_WEIGHT = 1.0

REFINABLE = ("live", "aesfa")
REFINING_SECONDS, LONGEST_REFINING = 60, 3600

NATIVE_SIDE = 1024
"""Pictures with a longer short side than this get proportionally larger strokes, unless a stroke size is given."""
