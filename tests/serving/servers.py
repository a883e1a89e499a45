"""A server within the tests' own process."""

import threading
from contextlib import contextmanager

import scratchnmt


@contextmanager
def serving(port=0, **folders):
    """Yields its address on loopback. The keywords are the models' names."""
    from waitress import wasyncore

    from scratchnmt.serving.app import make_server
    from scratchnmt.serving.pool import ServedModel

    served = [ServedModel(name, scratchnmt.load(folder)) for name, folder in folders.items()]
    server = make_server(served, "127.0.0.1", port)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.effective_port}/"
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
        thread.join()
