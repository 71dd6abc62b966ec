"""The `aesfa` command's options. It imports nothing heavy until they are parsed, so that `--help` is instant."""

import argparse
import os
import re
import signal
from collections.abc import Callable, Sequence
from pathlib import Path

from aesfa import defaults
from aesfa.terminal import add_device_option, exit_status, positive

Add = Callable[..., object]


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def frame(text: str) -> tuple[int, int]:
    width, height = re.split("[x×]", text)
    return positive(width), positive(height)


def login(text: str) -> tuple[str, str]:
    user, _, password = text.partition(":")
    if not (user and password):
        raise argparse.ArgumentTypeError("give USER:PASSWORD")
    return user, password


def add_model_options(parser: argparse.ArgumentParser, default: str, action: str = "store") -> Add:
    kinds = f"{', '.join(defaults.MODELS)}, a folder, the authors' main.pth or a Hub id"
    parser.add_argument("--model", action=action, help=f"{kinds} (default: {default})")
    add_device_option(parser)
    parser.add_argument(
        "--precision",
        default=defaults.PRECISION,
        choices=defaults.PRECISIONS,
        help="%(default)s (default) takes bfloat16 where the hardware has it",
    )
    return parser.add_argument


def add_style_options(add: Add, *, required: bool = True) -> None:
    painting = {"type": Path, "metavar": "PAINTING"}
    add("--style", action="append", required=required, **painting, help="a painting or saved style; repeat it to mix")
    add("--weights", type=numbers, metavar="X,Y", help="the proportions of that mix (default: equal)")
    add("--low-style", **painting, help="a second painting, for tones and colours")
    weight = {"type": float, "default": defaults.BAND_WEIGHT, "metavar": "X"}
    add("--high-weight", **weight, help="the share of the strokes that comes from --style (default: %(default)s)")
    add("--low-weight", **weight, help="the share of the colours that comes from --low-style (default: %(default)s)")
    add_style_size(add)


def add_style_size(add: Add) -> None:
    purpose = "the short side at which the painting is studied (default: %(default)s)"
    add("--style-size", type=positive, default=defaults.STYLE_SIZE, metavar="N", help=purpose)


def add_stylize_options(add: Add) -> None:
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a picture, a video or a folder")
    add("-o", "--output", required=True, metavar="OUT", help="a file, or a folder for several")
    add_style_options(add)
    add("--size", type=positive, metavar="N", help="the output's short side in pixels (default: the input's)")
    add("--strength", type=float, default=defaults.STRENGTH, metavar="X", help="0 to 1 (default: %(default)s)")
    add("--keep-colours", "--keep-colors", action="store_true", help="take only the painting's brushwork")
    add(
        "--stroke-size",
        type=float,
        metavar="X",
        help=f"1 paints every pixel, 2 doubles the strokes (default: grows above a size of {defaults.NATIVE_SIDE})",
    )
    add("--mask", type=Path, help="paint only where this picture is white or, if it has transparency, opaque")
    add(
        "--region",
        nargs=2,
        type=Path,
        action="append",
        default=[],
        metavar=("MASK", "PAINTING"),
        help="give that region another painting; can be repeated",
    )
    add("--start", type=float, default=0, metavar="SECONDS", help="where in a video to start")
    add("--end", type=float, metavar="SECONDS", help="where in a video to end")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="aesfa", description="Repaint photos, videos and your webcam like any painting.")
    commands = top.add_subparsers(required=True, dest="command", metavar="COMMAND")
    by_work = f"{defaults.MODEL}, but {defaults.CPU_VIDEO_MODEL} for video on a CPU"

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    add_stylize_options(add_model_options(command("stylize", "paint pictures, videos, or folders of them"), by_work))

    add = add_model_options(command("app", "serve the studio, to open in your browser"), by_work)
    add("--host", help="the address to listen on (default: 127.0.0.1, this computer alone)")
    add("--port", type=positive, help="default: the first free one from 7860")
    add("--login", type=login, default=os.environ.get("AESFA_LOGIN"), metavar="USER:PASSWORD", help="or AESFA_LOGIN")
    add("--https", nargs=2, type=Path, metavar=("CERTIFICATE", "KEY"), help="which other devices need for a camera")
    add("--published", metavar="SOURCE", help="take the models from what `aesfa publish` made: OWNER/NAME@REVISION")

    add = add_model_options(command("save", "save a painting, mix or blend as a style file"), defaults.MODEL)
    add_style_options(add)
    add("-o", "--output", required=True, type=Path, metavar="FILE")

    add = add_model_options(command("refine", "practise on one painting, and save the style"), defaults.REFINABLE[0])
    add("painting", type=Path, metavar="PAINTING")
    add("-o", "--output", required=True, type=Path, metavar="FILE", help="a saved style, to give to --style")
    add("--seconds", type=float, default=defaults.REFINING_SECONDS, metavar="N", help="default: %(default)s")
    add("--photo", action="append", default=[], type=Path, help="practise on this photo too; can be repeated")
    add_style_size(add)

    add = add_model_options(command("export", "write an ONNX file, for pictures of any size"), defaults.MODEL)
    add_style_options(add, required=False)
    add("-o", "--output", required=True, type=Path, metavar="FILE", help="without --style, it takes a style as input")

    add = add_model_options(command("evaluate", "report the papers' measures on your own folders"), defaults.MODEL)
    add("--photos", required=True, type=Path, metavar="DIR")
    add("--styles", required=True, type=Path, metavar="DIR")
    add("--size", type=positive, default=256, metavar="N", help="the side of the squares (default: %(default)s)")
    add("--lpips", action="store_true", help="add LPIPS, which needs the lpips package and downloads its weights")
    add("--json", action="store_true", help="print JSON instead of a table")

    add = add_model_options(command("benchmark", "time the models, the webcam or training"), "all three", "append")
    add("what", nargs="?", default="frames", choices=("frames", "webcam", "training"), help="default: %(default)s")
    add("--frame", type=frame, action="append", metavar="WxH", help="can be repeated (default: 640x480 and 1280x720)")
    add("--runs", type=positive, default=7, help="default: %(default)s")
    add("--json", action="store_true", help="print JSON instead of a table")

    add = command("publish", "put the weights and a Space on the Hugging Face Hub").add_argument
    add("repository", metavar="OWNER/NAME")
    add("--hardware", default="zero-a10g", help="%(default)s (default) is ZeroGPU; or cpu-basic, t4-small and so on")
    add("--private", action="store_true", help="visible to you alone")
    add("--dry-run", nargs="?", const=Path("published"), type=Path, metavar="DIR", help="write there instead")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Like Ctrl-C, it then removes a half-written file.

    def run() -> int:
        from aesfa import commands

        return getattr(commands, args.command)(args) or 0

    return exit_status(run)
