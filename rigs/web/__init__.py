"""The web pages that turn a browser into a display or a camera, and their server."""

from rigs.web.link import Link, WebSettings

__all__ = ["Link", "WebSettings"]
