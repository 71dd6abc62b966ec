"""A chain of FFmpeg filters that follows a stream whose format changes on the way."""

from collections.abc import Callable, Iterator
from typing import Any

import av
import av.filter


class Filters[AnyFrame: (av.VideoFrame, av.AudioFrame)]:
    """`chain_for` gives the filters' names and arguments for the first frame in each format."""

    def __init__(self, chain_for: Callable[[AnyFrame], list[tuple[str, str]]]) -> None:
        self.chain_for: Callable[[Any], list[tuple[str, str]]] = chain_for
        self.source: tuple[str, str] | None = None
        self.graph: Any = None

    def __call__(self, frame: AnyFrame | None) -> Iterator[AnyFrame]:
        """The frames that are ready after this one. None ends the stream, and gives the rest."""
        if frame is not None and source_for(frame) != self.source:
            source = source_for(frame)
            chain = [source, *self.chain_for(frame), (f"{source[0]}sink", None)]
            yield from self(None)
            self.source, self.graph = source, av.filter.Graph()
            self.graph.link_nodes(*(self.graph.add(*link) for link in chain)).configure()
        if self.graph is None:
            return
        self.graph.push(frame)
        try:
            while True:
                yield self.graph.pull()
        except (BlockingIOError, EOFError):
            return


def source_for(frame: av.VideoFrame | av.AudioFrame) -> tuple[str, str]:
    if isinstance(frame, av.AudioFrame):
        shape = f"sample_rate={frame.sample_rate}:sample_fmt={frame.format.name}:channel_layout={frame.layout.name}"
        return "abuffer", f"{shape}:time_base={frame.time_base}"
    shape = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
    return "buffer", f"{shape}:colorspace={frame.colorspace}:range={frame.color_range}:time_base={frame.time_base}"
