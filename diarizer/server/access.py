"""Who may use the server."""

import hmac
import ipaddress
from collections.abc import Container
from urllib.parse import urlsplit

from aiohttp import web

OPEN_PATHS = ("/", "/page.js", "/health")  # They reveal nothing.


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def objection(
    request: web.Request, token: str | None, open_paths: Container[str] = OPEN_PATHS
) -> tuple[int, str] | None:
    """The status and reason with which to refuse a request, if any."""
    host, origin = request.host.lower(), request.headers.get("Origin")
    try:
        name, origins_host = urlsplit(f"//{host}").hostname or "", urlsplit(origin or "").netloc.lower()
    except ValueError:
        return 400, "the Host or Origin header cannot be read"
    if origin is not None and origins_host != host:
        return 403, "pages from other origins may not use this server"
    if not token:
        # Another site can point a name of its own at the loopback address, and so pass for the same origin.
        return None if is_loopback(name) else (403, "without a token, the server answers only as localhost")
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    given = (given if scheme.lower() == "bearer" else request.query.get("token", "")).strip()
    if request.path in open_paths or hmac.compare_digest(
        *(each.encode(errors="surrogatepass") for each in (given, token))
    ):
        return None
    return 401, "the token is wrong" if given else "this server needs a token"
