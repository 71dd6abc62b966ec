"""Uploads that a visitor breaks off."""

from starlette.formparsers import MultiPartException
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def discarding_broken_uploads(app: ASGIApp) -> ASGIApp:
    """Gradio would print a traceback and keep the part that arrived for ever. A malformed upload it deletes."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_upload() -> Message:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise MultiPartException("The upload was broken off.")
            return message

        kind = dict(scope.get("headers", ())).get(b"content-type", b"")
        await app(scope, receive_upload if kind.startswith(b"multipart/form-data") else receive, send)

    return guarded
