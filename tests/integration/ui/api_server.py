"""A simulation's in-memory API over HTTP, with the watches, logs and reviews that a person's client needs."""

import asyncio
from collections import defaultdict
from functools import partial

import orjson
from aiohttp import web

from tidemill.api import kinds
from tidemill.kube.errors import ApiError
from tidemill.local.selector import Selector
from tidemill.local.server import KINDS, Call

_POLL_SECONDS = 0.02


class ApiServer:
    def __init__(self, sim, in_turn):
        """`await in_turn(function)` calls it in the simulation's thread."""
        self._sim, self._in_turn, self._changes = sim, in_turn, defaultdict(list)
        self.denied = set()
        """The pairs of verb and plural that the user may not use."""
        self.user = {"username": "ann", "groups": ["system:authenticated"]}
        for kind in KINDS.values():
            sim.store.subscribe(kind, lambda *change, kind=kind: self._changes[kind].append(change))
        self.app = web.Application(client_max_size=2**22)
        self.app.router.add_get("/version", self._version)
        self.app.router.add_post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", self._may)
        self.app.router.add_post("/apis/authentication.k8s.io/v1/selfsubjectreviews", self._who)
        self.app.router.add_route("*", "/{path:.*}", self._answer)

    async def _version(self, request):
        return web.json_response({"major": "1", "minor": "33"})

    async def _may(self, request):
        wanted = (await request.json())["spec"]["resourceAttributes"]
        return web.json_response({"status": {"allowed": (wanted["verb"], wanted["resource"]) not in self.denied}})

    async def _who(self, request):
        return web.json_response({"status": {"userInfo": self.user}})

    async def _answer(self, request):
        body = await request.read()
        try:
            call = Call.of(request.method, request.path, request.query, orjson.loads(body) if body else None)
        except KeyError:
            return web.json_response({"message": "the server could not find the requested resource"}, status=404)
        try:
            if (call.verb, call.resource) in self.denied:
                raise ApiError(403, f'forbidden: User "{self.user["username"]}" cannot {call.verb} {call.resource}')
            if "watch" in call.query:
                return await self._watch(request, call)
            if call.subresource == "log":
                return await self._log(request, call)
            answer = await self._in_turn(partial(self._sim.server.answer, call))
            return web.Response(body=answer, content_type="application/json")
        except ApiError as error:
            return web.json_response({"message": str(error)}, status=error.code)

    async def _watch(self, request, call):
        selector = Selector(call.query.get("labelSelector", ""), call.query.get("fieldSelector", ""))
        response, since, seen = web.StreamResponse(), int(call.query["resourceVersion"]), 0
        await response.prepare(request)
        while True:
            changes = self._changes[call.kind][seen:]
            seen += len(changes)
            events = [
                {"type": "DELETED" if deleted else "MODIFIED" if old else "ADDED", "object": new}
                for old, new, deleted in changes
                if int(new["metadata"]["resourceVersion"]) > since
                and call.namespace in ("", new["metadata"]["namespace"])
                and selector.matches(new)
            ]
            await response.write(b"".join(orjson.dumps(event) + b"\n" for event in events))
            await asyncio.sleep(_POLL_SECONDS)

    async def _log(self, request, call):
        """A follower gets the log at once, and its end when the container has ended."""
        pod = await self._in_turn(partial(self._sim.store.get, kinds.POD, call.namespace, call.name))
        uid, second = pod["metadata"]["uid"], pod["metadata"]["creationTimestamp"][:-1].encode()
        response, sent = web.StreamResponse(), None
        await response.prepare(request)
        while True:
            container = self._sim.kubelet.container_of.get(uid)
            has_ended = not container or container.ended
            *lines, rest = self._sim.kubelet.log_of(uid).split(b"\n")
            lines = [line + b"\n" for line in lines] + [rest] * bool(rest)
            if "timestamps" in call.query:
                lines = [b"%s.%09dZ %s" % (second, at, line) for at, line in enumerate(lines)]
            await response.write(b"".join(lines[-int(call.query.get("tailLines", 0)) if sent is None else sent :]))
            if has_ended or call.query.get("follow") != "true":
                return response
            sent = len(lines)
            await asyncio.sleep(_POLL_SECONDS)
