"""The review page's server: on loopback, at an address that only its user knows."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec
from filelock import Timeout
from flask import Blueprint, Flask, Response, abort, request, send_file
from werkzeug.serving import make_server

from mmfs_marine.structures import InputError
from mmfs_marine.survey.decisions import Decision
from mmfs_marine.survey.drawing import annotate, colour, crop, jpeg
from mmfs_marine.survey.results import Results, lock
from mmfs_marine.survey.review import Review
from mmfs_marine.survey.tables import publish

_PAGES = Path(__file__).with_name("pages")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Request(msgspec.Struct):
    action: Literal["confirm", "reject", "rename", "add", "undo"]
    record: str = ""
    track: str = ""
    species: str = ""
    frame: int = 0
    box: list[float] = []


@contextmanager
def serve_review(folder: Path, port: int = 0) -> Iterator[str]:
    """Serve the review page from a thread, and yield its address. Leaving updates the report."""
    Results(folder)
    only_one = lock(folder, "review")
    try:
        only_one.acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"{folder} is being reviewed already. Stop that review first.") from error
    try:
        publish(folder)
        secret = secrets.token_urlsafe(16)
        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        app = _make_app(Review(folder), f"/{secret}")
        server = make_server("127.0.0.1", port, app, threaded=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.port}/{secret}/"
        finally:
            server.shutdown()
            publish(folder)
    finally:
        only_one.release()


def _make_app(review: Review, prefix: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=10_000)
    app.register_blueprint(_routes(review), url_prefix=prefix)

    @app.before_request
    def refuse_other_origins() -> None:
        if request.origin not in (None, f"http://{request.host}"):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(404)
    def not_found(error: Exception) -> tuple[str, int]:
        return "Not found. Open the whole address that `mmfs-marine review` printed.", 404

    @app.errorhandler(InputError)
    @app.errorhandler(msgspec.DecodeError)
    def bad_request(error: Exception) -> Response:
        return Response(str(error), 400, mimetype="text/plain")

    @app.errorhandler(OSError)
    def disk_fault(error: OSError) -> Response:
        return Response(f"The results folder failed: {error.strerror}.", 500, mimetype="text/plain")

    return app


def _routes(review: Review) -> Blueprint:
    routes = Blueprint("review", __name__)
    folder = review.results.folder.resolve()
    turn = threading.Lock()

    def inside(path: Path) -> Path:
        real = path.resolve()
        if not real.is_relative_to(folder) or not real.is_file():
            abort(404)
        return real

    def as_json(content: dict[str, Any]) -> Response:
        return Response(msgspec.json.encode(content), mimetype="application/json")

    def species() -> list[dict[str, Any]]:
        known = review.results.settings.species
        return [
            {"name": name, "colour": colour(name, known), "total": total}
            for name, total in review.totals.items()
            if total or name in known
        ]

    @routes.get("/")
    @routes.get("/review.<any(css, js):kind>")
    def page(kind: str = "html") -> Response:
        mimetype = "text/javascript" if kind == "js" else f"text/{kind}"
        return send_file(_PAGES / f"review.{kind}", mimetype)

    @routes.get("/report.html")
    def report() -> Response:
        publish(folder)
        return send_file(inside(folder / "report.html"))

    @routes.get("/cards")
    def cards() -> Response:
        with turn:
            files = [{"record": key, "name": file.name} for key, file in review.files.items()]
            return as_json({"cards": review.cards(), "files": files, "species": species()})

    @routes.get("/views/<key>/<int:frame>")
    def view(key: str, frame: int) -> Response:
        with turn:
            record = review.record(key)
        shown = record.by_frame(rejected=True).get(frame, [])
        return as_json(
            {
                **{name: getattr(record, name) for name in ("file", "is_video", "width", "height")},
                "record": key,
                "frame": frame,
                "times": record.times,
                "boxes": [{"track": track.id, "xyxy": box.xyxy} for track, box in shown],
                "counts": [count._asdict() for count in record.counts(())],
            }
        )

    @routes.get("/frames/<key>/<int:frame>.jpg")
    def kept_frame(key: str, frame: int) -> Response:
        return send_file(inside(review.results.frame_path(key, frame)))

    @routes.get("/tiles/<key>.jpg")
    def file_tile(key: str) -> Response:
        inside(review.results.frame_path(key, 0))
        with turn:
            record = review.record(key)
        return Response(jpeg(annotate(review.results, record, 0, [], 224)), mimetype="image/jpeg")

    @routes.get("/tiles/<key>/<track>.jpg")
    def card_tile(key: str, track: str) -> Response:
        with turn:
            card = review.card(key, track) or abort(404)
        inside(review.results.frame_path(key, card.box.frame))
        return Response(jpeg(crop(review.results, key, card.box, 224)), mimetype="image/jpeg")

    @routes.post("/decisions")
    def decide() -> Response:
        asked = msgspec.json.decode(request.get_data(), type=_Request)
        with turn:
            decision = _carry_out(review, asked)
            key, track = decision["record"], decision["track"]
            card = review.card(key, track)
            return as_json({"record": key, "track": track, "card": card, "species": species()})

    return routes


def _carry_out(review: Review, asked: _Request) -> Decision:
    match asked.action:
        case "confirm":
            return review.confirm(asked.record, asked.track)
        case "reject":
            return review.reject(asked.record, asked.track)
        case "rename":
            return review.rename(asked.record, asked.track, asked.species)
        case "add":
            return review.add(asked.record, asked.frame, asked.box, asked.species)
        case "undo":
            return review.undo()
