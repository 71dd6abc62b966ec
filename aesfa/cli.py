"""The `aesfa` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import signal
from collections.abc import Callable, Sequence
from pathlib import Path

from tqdm import tqdm

import aesfa
from aesfa import defaults
from aesfa.terminal import add_device_option, complain, exit_status, positive, progress_bar


def stylize(args: argparse.Namespace) -> int:
    from aesfa.batch import plan
    from aesfa.engine.strokes import check_stroke_size

    check_stroke_size(args.stroke_size)
    paintings = [path for path in (args.style, args.low_style) if path]
    jobs = plan(args.inputs, args.output, keep=paintings)
    model = load(args)
    styles = [model.encode_style(path, size=args.style_size) for path in paintings]
    style = aesfa.blend(high=styles[0], low=styles[-1])
    failures = []
    for source, target in tqdm(jobs, unit="file", delay=1, leave=False, disable=len(jobs) == 1):
        try:
            with progress_bar("frame") as progress:
                model.stylize_file(
                    source, target, style, size=args.size, stroke_size=args.stroke_size, progress=progress
                )
        except aesfa.AesfaError as error:
            failures.append(str(error))
    if failures and len(jobs) > 1:
        failures.append(f"{len(failures)} of {len(jobs)} files could not be painted")
    for failure in failures:
        complain(failure)
    return 1 if failures else 0


def app(args: argparse.Namespace) -> int:
    from aesfa.web.server import serve

    serve(load(args), args.host, args.port)
    return 0


def benchmark(args: argparse.Namespace) -> int:
    from aesfa.benchmark import measure

    report = measure(load(args), args.width, args.height, args.runs)
    print(report.model_dump_json(indent=2) if args.json else report)
    return 0


def load(args: argparse.Namespace) -> "aesfa.Model":
    return aesfa.load(args.model, device=args.device, precision=args.precision)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="aesfa", description="Repaint photos, videos and your webcam like any painting.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], int], name: str, purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose)
        sub.set_defaults(run=run)
        sub.add_argument(
            "--model", default=defaults.MODEL, help="%(default)s (default), a folder, the authors' main.pth or a Hub id"
        )
        add_device_option(sub)
        sub.add_argument(
            "--precision",
            default=defaults.PRECISION,
            choices=defaults.PRECISIONS,
            help="%(default)s (default) takes bfloat16 where the hardware has it",
        )
        return sub

    add = command(stylize, "stylize", "paint pictures, videos, or folders of them").add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a picture, a video or a folder")
    add("--style", required=True, type=Path, metavar="PAINTING", help="the painting to follow")
    add("--low-style", type=Path, metavar="PAINTING", help="a second painting, for tones and colours")
    add("-o", "--output", required=True, metavar="OUT", help="a file, or a folder for several")
    add("--size", type=positive, metavar="N", help="the output's short side in pixels (default: the input's)")
    add(
        "--style-size",
        type=positive,
        default=defaults.STYLE_SIZE,
        metavar="N",
        help="the short side at which the painting is studied (default: %(default)s)",
    )
    add(
        "--stroke-size",
        type=float,
        metavar="X",
        help=f"1 paints every pixel, 2 doubles the strokes (default: grows above a size of {defaults.NATIVE_SIDE})",
    )

    add = command(app, "app", "serve the studio, to open in your browser").add_argument
    add("--host", help="the address to listen on (default: 127.0.0.1, this computer alone)")
    add("--port", type=positive, help="default: the first free one from 7860")

    add = command(benchmark, "benchmark", "time a frame beside a plain OpenVINO export and eager PyTorch").add_argument
    add("--width", type=positive, default=640, help="default: %(default)s")
    add("--height", type=positive, default=480, help="default: %(default)s")
    add("--runs", type=positive, default=10, help="default: %(default)s")
    add("--json", action="store_true", help="print JSON instead of a table")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Like Ctrl-C, it then removes a half-written file.
    return exit_status(lambda: args.run(args))
