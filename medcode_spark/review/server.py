"""Serves the review page on loopback, to whoever has this session's token."""

import hmac
import json
import secrets
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import ValidationError

from medcode_spark.errors import MedcodeError, describe
from medcode_spark.records import Code
from medcode_spark.review.desk import Decision, Desk
from medcode_spark.review.listing import View
from medcode_spark.review.page import render
from medcode_spark.settings import Settings

_LOOPBACK, _MOST_BYTES = "127.0.0.1", 10_000
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class _Encounter(Settings):
    encounter_id: str


class _Search(_Encounter):
    text: str


class _Verdict(_Encounter):
    system: str
    code: str
    decision: Decision
    run_id: str | None = None
    score: float | None = None


class ReviewServer(ThreadingMixIn, HTTPServer):
    daemon_threads = True

    def __init__(self, open_desk: Callable[[], Desk], port: int = 0) -> None:
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except OSError as error:
            raise MedcodeError(f"Cannot listen on port {port}: {error.strerror}. Give another --port.") from None
        self._open_desk, self.token = open_desk, secrets.token_urlsafe(32)
        self.url = f"http://{_LOOPBACK}:{self.server_address[1]}/?token={self.token}"
        self.desk = open_desk()

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's would ask a name server about this host

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that hangs up is no error, and a traceback could quote a note."""

    def answer(self, action: str, body: bytes) -> Any:
        """None for an action that does not exist."""
        desk = self.desk
        if action == "/worklist":
            return desk.listing.page(View.model_validate_json(body))
        if action == "/encounter":
            return desk.chart(_Encounter.model_validate_json(body).encounter_id)
        if action == "/search":
            asked = _Search.model_validate_json(body)
            found = desk.titles.search(asked.text, desk.systems(asked.encounter_id))
            return [code._asdict() | {"title": desk.titles[code]} for code in found]
        if action == "/decide":
            given = _Verdict.model_validate_json(body)
            if given.run_id != desk.listing.row(given.encounter_id)["run_id"]:
                raise MedcodeError("This encounter has been coded again. Open it again, and then decide.")
            return desk.decide(given.encounter_id, Code(given.system, given.code), given.decision, given.score)
        if action == "/reload":
            self.desk = self._open_desk()
            return {}
        return None


class _Handler(BaseHTTPRequestHandler):
    """Ids travel in the bodies of POSTs, so that they are in no browser's history."""

    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        if self._admits():
            if urlsplit(self.path).path == "/":
                self._send(HTTPStatus.OK, render(reviewer=self.server.desk.reviewer), "text/html")
            else:
                self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        if not self._admits():
            return
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and int(length) <= _MOST_BYTES):
            self._refuse(HTTPStatus.BAD_REQUEST, f"A request needs a length of at most {_MOST_BYTES:,} bytes.")
            return
        try:
            if (result := self.server.answer(urlsplit(self.path).path, self.rfile.read(int(length)))) is None:
                self._refuse(HTTPStatus.NOT_FOUND, "There is no such action.")
            else:
                self._send(HTTPStatus.OK, json.dumps(result), "application/json")
        except ValidationError:
            self._refuse(HTTPStatus.BAD_REQUEST, "The request is malformed.")
        except Exception as error:
            is_users = isinstance(error, MedcodeError)
            self._refuse(HTTPStatus.BAD_REQUEST if is_users else HTTPStatus.INTERNAL_SERVER_ERROR, describe(error))

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line holds the token."""

    def _admits(self) -> bool:
        """The host's name is checked too, against a site that points its own name at this machine."""
        token = dict(parse_qsl(urlsplit(self.path).query)).get("token", "")
        local = self.headers.get("Host", "").partition(":")[0] in (_LOOPBACK, "localhost")
        if not (admitted := local and hmac.compare_digest(token.encode(), self.server.token.encode())):
            self._refuse(HTTPStatus.FORBIDDEN, "Open the address that `medcode review` printed, with its token.")
        return admitted

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, message, "text/plain")

    def _send(self, status: HTTPStatus, content: str, kind: str) -> None:
        body = content.encode()
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
