"""Starts the server. It listens on loopback, unless it has a key."""

import ipaddress
import logging
import os
import socket
from contextlib import ExitStack, closing
from pathlib import Path

import uvicorn

from golf.core.errors import UserError
from golf.evaluation.job import EvalOptions
from golf.serving.app import make_app
from golf.serving.journal import Journal
from golf.serving.models import ModelInService
from golf.serving.service import Service

logger = logging.getLogger(__name__)
KEY_VARIABLE = "GOLF_API_KEY"


async def serve(model: str, options: EvalOptions, host: str, port: int, log: Path | None, context: int) -> None:
    """`model` may be a service's folder, whose model in service it then follows."""
    key, service = os.environ.get(KEY_VARIABLE, ""), Service(model)
    follows = service.exists()
    if follows and log:
        raise UserError(f"a service keeps its feedback in {service.log}. Leave --log out.")
    log = service.log if follows else log
    with ExitStack() as stack:
        listening = stack.enter_context(_bound(host, port, has_key=bool(key)))
        journal = stack.enter_context(closing(Journal(log.expanduser()))) if log else None
        models = ModelInService((lambda: service.read().models[-1]) if follows else lambda: model, options, follows)
        config = uvicorn.Config(make_app(models, journal, key, context, host), log_level="warning", lifespan="off")
        async with models.running():
            listening.listen(2048)
            logger.info(
                "serving %s; %s", models.loaded.name, f"replies and feedback go to {log}" if log else "nothing is kept"
            )
            print(f"http://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}", flush=True)
            await uvicorn.Server(config).serve([listening])


def _bound(host: str, port: int, has_key: bool) -> socket.socket:
    try:
        family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (has_key or ipaddress.ip_address(address[0]).is_loopback):
            raise UserError(f"to listen on {host}, set {KEY_VARIABLE} to a key that clients must then send.")
        bound = socket.socket(family, kind)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
        return bound
    except OSError as error:
        raise UserError(f"cannot listen on {host}, port {port}: {error.strerror}. Set --host or --port.") from None
