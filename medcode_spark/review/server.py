"""Serves the review page on loopback, to whoever has this session's token."""

import hmac
import secrets
from http import HTTPStatus
from socketserver import TCPServer
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler

from medcode_spark.errors import MedcodeError, describe
from medcode_spark.review.listing import View
from medcode_spark.review.page import render
from medcode_spark.review.records import Action, Decision
from medcode_spark.review.session import ReviewSession
from medcode_spark.settings import Settings

_LOOPBACK, _MOST_BYTES = "127.0.0.1", 10_000
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class _EncounterRequest(Settings):
    encounter_id: str


class _SearchRequest(_EncounterRequest):
    text: str


class _DecisionRequest(_EncounterRequest):
    system: str
    code: str
    decision: Action
    run_id: str | None = None
    model_digest: str | None = None
    input_hash: str | None = None
    score: float | None = None


class _Handler(WSGIRequestHandler):
    timeout = 30

    def log(self, type: str, message: str, *args: Any) -> None:
        """Logs nothing, because a request's line holds the token."""


class ReviewServer(ThreadedWSGIServer):
    """Open `url` in a browser once `serve_forever` runs. `shutdown`, from another thread, stops it."""

    def __init__(self, session: ReviewSession, port: int = 0) -> None:
        self.session, self.token = session, secrets.token_urlsafe(32)
        super().__init__(_LOOPBACK, port, _application(session, self.token), _Handler)
        self.url = f"http://{_LOOPBACK}:{self.port}/?token={self.token}"

    def server_bind(self) -> None:
        try:
            TCPServer.server_bind(self)  # HTTPServer's would ask a name server about this host
        except OSError as error:
            raise MedcodeError(f"Cannot listen on port {self.port}: {error.strerror}. Give another --port.") from None

    def log(self, type: str, message: str, *args: Any) -> None:
        """Logs nothing, because a traceback could quote a note."""

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that hangs up is no error."""


def _application(session: ReviewSession, token: str) -> Flask:
    """Ids travel in the bodies of POSTs, so that they are in no address."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _MOST_BYTES
    app.register_error_handler(Exception, _error_response)

    @app.before_request
    def admit() -> None:
        # The host's name is checked against a site that points its own name at this machine.
        host = request.headers.get("Host", "")
        is_local = host.partition(":")[0] in (_LOOPBACK, "localhost") and request.origin in (None, f"http://{host}")
        if not (is_local and hmac.compare_digest(request.args.get("token", "").encode(), token.encode())):
            abort(HTTPStatus.FORBIDDEN, "Open the address that `medcode review` printed, with its token.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def page() -> str:
        return render(reviewer=session.reviewer)

    @app.post("/worklist")
    def worklist() -> Response:
        return jsonify(session.results.listing.page(View.model_validate_json(request.get_data())))

    @app.post("/next")
    def next_place() -> Response:
        return jsonify(place=session.results.listing.place_after(View.model_validate_json(request.get_data())))

    @app.post("/encounter")
    def encounter() -> Response:
        return jsonify(session.encounter(_EncounterRequest.model_validate_json(request.get_data()).encounter_id))

    @app.post("/latest")
    def latest() -> Response:
        return jsonify(session.latest(_EncounterRequest.model_validate_json(request.get_data()).encounter_id))

    @app.post("/search")
    def search() -> Response:
        asked = _SearchRequest.model_validate_json(request.get_data())
        return jsonify(session.results.titles.search(asked.text, session.results.systems(asked.encounter_id)))

    @app.post("/decide")
    def decide() -> Response:
        asked = _DecisionRequest.model_validate_json(request.get_data())
        return jsonify(session.decide(Decision(reviewer=session.reviewer, **asked.model_dump())))

    @app.post("/reload")
    def reload() -> Response:
        session.reload()
        return jsonify({})

    return app


def _error_response(error: Exception) -> Response:
    """Takes every error, so that Flask logs none: another library's message could quote a note."""
    if isinstance(error, HTTPException):
        return Response(error.description, error.code, mimetype="text/plain")
    if isinstance(error, ValidationError):
        return Response("The request is malformed.", HTTPStatus.BAD_REQUEST, mimetype="text/plain")
    status = HTTPStatus.BAD_REQUEST if isinstance(error, MedcodeError) else HTTPStatus.INTERNAL_SERVER_ERROR
    return Response(describe(error), status, mimetype="text/plain")
