"""Starts and stops the server.

The engine keeps the main thread, where torch's thread pool already is; HTTP gets another.
"""

import logging
import signal
import socket
import threading

import uvicorn

from specserve.decoding.engine import Engine
from specserve.decoding.speculation import Speculation
from specserve.server.app import create_app
from specserve.server.listener import start_listening
from specserve.server.preparation import Preparer
from specserve.server.worker import Worker

log = logging.getLogger(__name__)
GRACE_SECONDS = 5  # Docker kills after 10.


def serve(
    engine: Engine,
    name: str,
    speculation: Speculation | None,
    api_key: str | None,
    listener: socket.socket,
) -> None:
    preparer = Preparer(engine, speculation.config.num_speculative_tokens if speculation else None)
    worker = Worker(engine)
    app = create_app(name, worker, preparer, api_key)
    config = uvicorn.Config(
        app,
        # Named, or uvicorn would choose by which other packages happen to be installed.
        loop="asyncio",
        http="h11",
        ws="none",
        log_config=None,
        timeout_graceful_shutdown=GRACE_SECONDS + 3,
    )
    server = uvicorn.Server(config)
    deadline = threading.Timer(GRACE_SECONDS, worker.stop)
    deadline.daemon = True

    def on_signal(*_: object) -> None:
        if server.should_exit:
            worker.stop()
        else:
            log.info("Stopping: replies under way have %d seconds to finish", GRACE_SECONDS)
            server.should_exit = True
            deadline.start()

    def run_http() -> None:
        try:
            server.run([listener])
        finally:
            worker.stop()

    if speculation:
        log.info("Speculative config: %s", speculation.as_json())
        log.info("Drafter: %s, %s", speculation.method, preparer.default_plan.describe())
    else:
        log.info("Drafter: none")
    log.info("Context: %d tokens. Sampling mode: %s", engine.context, engine.target.sampler.mode)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    log.info("Ready: %s is served at %s", name, start_listening(listener))
    http = threading.Thread(target=run_http, daemon=True)
    http.start()
    worker.run()
    http.join()
    log.info("Stopped")
