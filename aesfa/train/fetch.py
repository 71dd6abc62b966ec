"""Fetch COCO and WikiArt into DIR/photos and DIR/styles. Run the same command again to resume."""

import argparse
import io
import shutil
import sys
import zipfile
from collections.abc import Iterable
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from huggingface_hub import HfApi, hf_hub_download
from PIL import Image
from tqdm import tqdm

from aesfa.errors import AesfaError, cause_of
from aesfa.media.images import no_larger_than, on_white, read_image, write_image
from aesfa.networks.locate import hub_error
from aesfa.terminal import exit_status

COCO = "http://images.cocodataset.org/zips/train2014.zip"
WIKIART = "huggan/wikiart"
SIDE = 512  # The papers scale every picture to this before cropping, so nothing larger is kept.


def fetch_coco(url: str, out: Path) -> None:
    archive = out / "downloads" / "coco.zip"
    if done(archive).exists():
        return
    download(url, archive)
    try:
        with zipfile.ZipFile(archive) as pictures:
            names = [name for name in pictures.namelist() if name.endswith(".jpg")]
            store(((Path(name).stem, pictures.read(name)) for name in tqdm(names, "COCO")), out / "photos")
    except zipfile.BadZipFile as error:
        archive.unlink()
        raise AesfaError(f"{url}: the archive arrived damaged; run this again") from error
    finish(archive)


def fetch_wikiart(out: Path) -> None:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError as error:
        raise AesfaError("WikiArt comes as Parquet files; run `pip install pyarrow`") from error
    try:
        shards = sorted(
            name for name in HfApi().list_repo_files(WIKIART, repo_type="dataset") if name.endswith(".parquet")
        )
    except Exception as error:  # The Hub client and its HTTP library share no narrower class.
        raise hub_error(WIKIART, error) from error
    for name in tqdm(shards, "WikiArt"):
        shard = out / "downloads" / name
        if done(shard).exists():
            continue
        try:
            hf_hub_download(WIKIART, name, repo_type="dataset", local_dir=out / "downloads")
        except Exception as error:
            raise hub_error(WIKIART, error) from error
        with ParquetFile(shard) as table:
            rows = (
                row["image"]["bytes"]
                for batch in table.iter_batches(64, columns=["image"])
                for row in batch.to_pylist()
            )
            store(((f"{shard.stem}-{index}", data) for index, data in enumerate(rows)), out / "styles")
        finish(shard)


def download(url: str, target: Path) -> None:
    """Goes on from whatever part of the file is there."""
    target.parent.mkdir(parents=True, exist_ok=True)
    have = target.stat().st_size if target.exists() else 0
    try:
        with urlopen(Request(url, headers={"Range": f"bytes={have}-"}), timeout=60) as response:
            have *= response.status == 206
            total = have + int(response.headers["Content-Length"])
            with (
                target.open("ab" if have else "wb") as file,
                tqdm.wrapattr(file, "write", total, initial=have, desc=target.name) as counted,
            ):
                shutil.copyfileobj(response, counted)
    except (OSError, HTTPException) as error:
        if isinstance(error, HTTPError) and error.code == 416:  # Nothing is left to send.
            return
        raise AesfaError(f"{url}: the download failed; run this again to resume ({cause_of(error)})") from error
    if target.stat().st_size < total:
        raise AesfaError(f"{url}: the download broke off; run this again to resume")


def store(pictures: Iterable[tuple[str, bytes]], folder: Path) -> None:
    for name, data in pictures:
        if not (target := folder / f"{name}.jpg").exists():
            try:
                image = on_white(read_image(Image.open(io.BytesIO(data))))
            except (AesfaError, OSError, Image.DecompressionBombError):
                tqdm.write(f"{name}: skipped, as it cannot be read")
                continue
            write_image(no_larger_than(image, SIDE), target)


def done(download: Path) -> Path:
    return download.with_suffix(".done")


def finish(download: Path) -> None:
    done(download).touch()
    download.unlink()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m aesfa.train.fetch", description=__doc__)
    parser.add_argument("out", type=Path, metavar="DIR")
    parser.add_argument("--coco", default=COCO, metavar="URL", help="a zip of photos (default: %(default)s)")
    args = parser.parse_args()
    try:
        fetch_wikiart(args.out)
        fetch_coco(args.coco, args.out)
    except OSError as error:
        raise AesfaError(f"{args.out}: cannot be written ({cause_of(error)})") from error
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
