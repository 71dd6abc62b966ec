"""Every example in the manual runs, in a folder with the files that it names."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from samples import OTHER_PAINTING, PAINTING, picture, write_clip

from aesfa.gallery import ASSETS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "training" / "README.md"]
CARDS = sorted(ROOT.glob("aesfa/weights/**/README.md"))


def examples(page):
    return re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: str(page.relative_to(ROOT)))
def test_examples(page, command, app):
    Path("assets").symlink_to(ASSETS)
    for name in ("photo.jpg", "mask.png", "holiday/a.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        picture(96, 64).save(name)
    for name, source in (("painting.jpg", PAINTING), ("other.jpg", OTHER_PAINTING), ("paintings/a.jpg", PAINTING)):
        Path(name).parent.mkdir(exist_ok=True)
        picture(64, 64, source).save(name)
    write_clip("clip.mov")
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code.replace("http://127.0.0.1:7860", app), names)
            continue
        for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
            if program == "aesfa":
                assert command(*arguments)[0] == 0, arguments
            elif program == "python":
                subprocess.run([sys.executable, *arguments], check=True)
            else:  # These are what runs the tests.
                assert program == "make" and f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()


@pytest.mark.parametrize("page", PAGES + CARDS, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
