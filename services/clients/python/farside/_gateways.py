"""Finding a gateway, and another when it has gone."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from farside._errors import Unavailable
from farside._unrun import UnrunBatches
from farside._wire import Line, admin, gateway


class Gateways:
    """Calls `service` if it is a gateway, or else one that it knows."""

    def __init__(self, service: Line) -> None:
        self._service = service
        self._chosen: Line | None = None
        self.unrun = UnrunBatches()

    def call(self, method: str, request: Any, writes: bool = False) -> Any:
        return self._line().call(method, request, writes)

    def stream(self, method: str, request: Any, writes: bool = False) -> Iterator[Any]:
        return self._line().stream(method, request, writes)

    def pages(self, method: str, request: Any) -> Iterator[Any]:
        return self._line().pages(method, request)

    def close(self) -> None:
        if self._chosen:
            self._chosen.close()

    def _line(self) -> Line:
        self.unrun.check()
        line = self._chosen
        if line and line.lost:
            with suppress(Unavailable):
                line.call("Ping", gateway.PingRequest())
                line.lost = False
        if not line or line.lost:
            # Other threads may still use the old one, which closes once they have let go.
            line = self._chosen = _find(self._service)
        return line


def _find(service: Line) -> Line:
    while (found := service.call("FindGateways", admin.FindGatewaysRequest())).starting:
        time.sleep(0.02)
    trouble = Unavailable(
        f"the control service at {service.access.address} knows no gateway: an embedded one starts "
        "it when its job first exposes something, and prints why if it cannot; another needs "
        "farside gateway")
    for given in found.addresses:
        if given.port == 0:
            return service
        host = f"[{given.host}]" if ":" in given.host else given.host
        host = host or service.access.address.rpartition(":")[0]
        line = Line(replace(service.access, address=f"{host}:{given.port}"))
        try:
            line.call("Ping", gateway.PingRequest())
            return line
        except Unavailable as problem:  # One that has died stays listed for a few seconds.
            trouble = problem
            line.close()
    raise trouble
