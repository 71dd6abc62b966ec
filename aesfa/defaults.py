"""Defaults and choices that the library, the command line and the app share. Importing this is instant."""

MODEL = "aesfa"
DEVICE = "auto"
PRECISIONS = ("auto", "float32")
PRECISION = PRECISIONS[0]

STYLE_SIZE = 512
STYLE_SIZES = range(16, 2049)

NATIVE_SIDE = 1024
"""Pictures with a longer short side than this get proportionally larger strokes, unless a stroke size is given."""
