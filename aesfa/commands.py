"""What each subcommand does. Those that few people run import their own libraries."""

import signal
from argparse import Namespace
from functools import cache

from pydantic import BaseModel
from tqdm import tqdm

from aesfa import defaults
from aesfa.batch import plan
from aesfa.choice import Choice, Models
from aesfa.errors import AesfaError
from aesfa.files import check_writable, protect
from aesfa.media.video_in import is_video
from aesfa.media.video_out import makes_video
from aesfa.model import Model
from aesfa.networks.hardware import keep_freed_memory
from aesfa.painter import Controls
from aesfa.style import Style
from aesfa.terminal import complain, progress_bar

FRAMES = [(640, 480), (1280, 720)]


def choice_in(args: Namespace) -> Choice:
    paintings = tuple(args.style or ())
    return Choice(
        paintings, args.weights, args.low_style, args.high_weight, args.low_weight, args.style_size, args.model
    )


def stylize(args: Namespace) -> int:
    choice, models = choice_in(args), Models(args.device, args.precision)
    masks = [path for path in (args.mask, *(path for region in args.region for path in region)) if path]
    jobs = plan(args.inputs, args.output, keep=[*choice.files, *masks])

    @cache
    def prepared(moving: bool) -> tuple[Model, Style, Controls]:
        model, style = models.resolve(choice, moving=moving)
        regions = [(mask, model.encode_style(painting, size=args.style_size)) for mask, painting in args.region]
        controls = Controls(strength=args.strength, keep_colours=args.keep_colours, stroke_size=args.stroke_size)
        controls.update({"mask": args.mask, "regions": regions})
        model.stream(style, **controls)  # A bad option ends the run here, instead of failing every file.
        return model, style, controls

    failures = []
    for source, target in tqdm(jobs, unit="file", delay=1, leave=False, disable=len(jobs) == 1):
        model, style, controls = prepared(is_video(source) or makes_video(source, target))
        try:
            with progress_bar("frame") as progress:
                model.stylize_file(
                    source, target, style, size=args.size, start=args.start, end=args.end, progress=progress, **controls
                )
        except AesfaError as error:
            failures.append(str(error))
    if failures and len(jobs) > 1:
        failures.append(f"{len(failures)} of {len(jobs)} files could not be painted")
    for failure in failures:
        complain(failure)
    return 1 if failures else 0


def app(args: Namespace) -> None:
    from aesfa.web.server import serve

    serve(args.model, args.published, args.device, args.precision, args.host, args.port, args.login, args.https)


def save(args: Namespace) -> None:
    choice = choice_in(args)
    protect(choice.files, [args.output])
    Models(args.device, args.precision).resolve(choice)[1].save(args.output)


def refine(args: Namespace) -> None:
    protect([args.painting, *args.photo], [args.output])
    model = Models(args.device, args.precision)[args.model or defaults.REFINABLE[0]]
    keep_freed_memory()
    practice = model.practise(args.painting, seconds=args.seconds, size=args.style_size, photos=args.photo)
    check_writable(args.output)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: practice.loop.stop())
    with progress_bar("s") as progress:
        for left in practice:
            progress(round(args.seconds - left), round(args.seconds))
    practice.result().save(args.output)


def export(args: Namespace) -> None:
    from aesfa.export import export

    choice, models = choice_in(args), Models(args.device, args.precision)
    protect(choice.files, [args.output])
    if choice.low_painting and not choice.paintings:
        raise AesfaError("--low-style needs --style")
    model, style = models.resolve(choice) if choice.paintings else (models[args.model or defaults.MODEL], None)
    export(model, args.output, style)


def evaluate(args: Namespace) -> None:
    from aesfa.evaluate import evaluate

    model = Models(args.device, args.precision)[args.model or defaults.MODEL]
    with progress_bar("pair") as progress:
        scores = evaluate(model, args.photos, args.styles, args.size, args.lpips, progress)
    show(scores, args)


def benchmark(args: Namespace) -> None:
    from aesfa.benchmark import frames, training, webcam

    if args.what == "webcam":
        chosen = [f"--model={name}" for name in args.model or ()]
        show(webcam.measure([*chosen, f"--device={args.device}", f"--precision={args.precision}"]), args)
    elif args.what == "training":
        for name in args.model or defaults.MODELS:
            show(training.measure(name, args.device), args)
    else:
        models = Models(args.device, args.precision)
        chosen_models = {name: models[name] for name in args.model or defaults.MODELS}
        show(frames.measure(chosen_models, args.frame or FRAMES, args.runs), args)


def publish(args: Namespace) -> None:
    from aesfa.publish import publish, rehearse

    if args.dry_run:
        rehearse(args.repository, args.hardware, args.dry_run)
        print(f"Wrote {args.dry_run}. Try it with: python {args.dry_run / 'space' / 'app.py'}")
    else:
        print(*publish(args.repository, args.hardware, args.private), sep="\n")


def show(report: BaseModel, args: Namespace) -> None:
    print(report.model_dump_json(indent=2) if args.json else report)
