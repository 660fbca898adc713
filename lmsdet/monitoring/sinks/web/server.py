"""The routes, who may ask, and the server's thread. No route changes anything."""

import secrets
import socket
import threading
from pathlib import Path

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from lmsdet.core.errors import LmsdetError
from lmsdet.core.images import to_jpeg
from lmsdet.monitoring.settings import is_loopback
from lmsdet.monitoring.sinks.web.board import Board, signal_of
from lmsdet.monitoring.sinks.web.metrics import Metrics

FRAME_SIDE = 960
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Server:
    def __init__(self, board: Board, address: tuple[str, int], token: str | None) -> None:
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        try:
            listener = socket.create_server(address, family=family)
        except OSError as error:
            raise LmsdetError(f"Port {address[1]} can't be served: {error.strerror}. Choose another.") from error
        guard = Middleware(BaseHTTPMiddleware, dispatch=_Access(token, f"lmsdet_{address[1]}"))
        app = Starlette(routes=_routes(board), middleware=[guard])
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=1)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()


class _Access:
    """With a token: a bearer, or a browser that once opened `/?token=`. Without: only by a loopback name.

    That last keeps out another site's page, which could point its own name at this machine.
    """

    def __init__(self, token: str | None, cookie: str) -> None:
        self._token, self._cookie = token, cookie

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        response: Response
        if not self._token and not is_loopback(request.url.hostname or ""):
            response = PlainTextResponse("Open this page as localhost, or set a token.", 403)
        elif self._token and self._is_token(request.query_params.get("token", "")):
            response = RedirectResponse("./", 303) if request.url.path == "/" else await call_next(request)
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax")
        elif not self._token or self._is_token(bearer) or self._is_token(request.cookies.get(self._cookie, "")):
            response = await call_next(request)
        else:
            response = PlainTextResponse("This needs the token. Open /?token=TOKEN once.", 401)
        response.headers.update(HEADERS)
        return response

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), str(self._token).encode())


def _routes(board: Board) -> list[Route | Mount]:
    registry = CollectorRegistry()
    registry.register(Metrics(board))
    ProcessCollector(registry=registry)

    def health(request: Request) -> Response:
        cameras = {monitor.name: signal_of(monitor) for monitor in board.monitors}
        well = {*cameras.values(), board.broker() or "ok"} == {"ok"}
        return JSONResponse({"ok": well, "cameras": cameras, "broker": board.broker()}, 200 if well else 503)

    def frame(request: Request) -> Response:
        place = request.path_params["place"]
        view = board.monitors[place].view if place < len(board.monitors) else None
        return Response(to_jpeg(view.drawn(FRAME_SIDE)), media_type="image/jpeg") if view else Response(None, 404)

    def media(request: Request) -> Response:
        path = board.file_of(request.path_params["event"], request.path_params["kind"])
        return FileResponse(path) if path else Response(None, 404)

    return [
        Route("/state", lambda _: JSONResponse(board.state())),
        Route("/health", health),
        Route("/metrics", lambda _: Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)),
        Route("/cameras/{place:int}/frame.jpg", frame),
        Route("/events/{event}/{kind}", media),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
    ]
