"""Giving each task of a deploy its environment: the one that it has, if that still fits, or else a new one.

An environment's name is the digest of its recipe and image, and then a time. That is zero for the first install, so
that deploys agree on it, and the time of the upgrade for a later one. The live Workflows say which is in use.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.api.names import BUILD_LABEL, PROJECT_LABEL
from tidemill.client.cluster import Cluster
from tidemill.client.environments import Environment, read_environment
from tidemill.client.one_off import delete_abandoned
from tidemill.client.server import Server
from tidemill.engine import template
from tidemill.engine.common.merge import merge
from tidemill.engine.plan.params import with_defaults
from tidemill.project.code import Code
from tidemill.project.errors import ProjectError
from tidemill.project.packages.building import Builder, main_container, placement
from tidemill.project.packages.recipe import Need, needs_of
from tidemill.project.packages.requirements import find_requirements, refuse_passwords
from tidemill.project.project import Project
from tidemill.text import counted, some

_DIGEST_LENGTH, _TIME_LENGTH = 52, 12
_ARCH_LABEL = "kubernetes.io/arch"
_ARCHES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "ppc64le": "ppc64le", "s390x": "s390x"}
_MOST_CHANGES_NAMED = 20


@dataclass(frozen=True)
class PackageOptions:
    upgrade: bool = False
    reinstall: bool = False
    index_secret: str | None = None
    dry_run: bool = False


async def pin_environments(
    cluster: Cluster,
    server: Server | None,
    project: Project,
    code: Code,
    workflows: Sequence[Json],
    options: PackageOptions,
    say: Callable[[str], None],
) -> None:
    """Edits `workflows` in place. Only a dry run may lack the server. Raises `ProjectError`."""
    requirements = find_requirements(project, {name: project.root / name for name in code.names})
    alike: dict[str, list[tuple[str, Need]]] = {}
    for workflow in workflows:
        for need in needs_of(workflow["spec"], requirements):
            digest = need.recipe.digest(_image(need), placement(need.task))[:_DIGEST_LENGTH]
            alike.setdefault(digest, []).append((workflow["metadata"]["name"], need))
            refuse_passwords({f'task "{need.task.name}"': "\n".join(need.recipe.packages).encode()})
    if not alike:
        return
    refuse_passwords(requirements.files)
    in_use = await _in_use(cluster, project, {name for tasks in alike.values() for name, _ in tasks})
    if not options.dry_run:
        await delete_abandoned(cluster, BUILD_LABEL)
    installer = _Installer(cluster, server, options, say)
    for digest, tasks in alike.items():
        current = max((name for name in in_use.values() if name.startswith(digest)), default=None)
        own = (in_use.get((workflow, need.task.name)) for workflow, need in tasks)
        earlier = next(filter(None, own), None) or max(in_use.values(), default=None)
        name, environment = await installer.provide(tasks[0][1], digest, current, earlier)
        for _, need in tasks:
            _pin(need, name, environment)


async def _in_use(cluster: Cluster, project: Project, deployed: set[str]) -> dict[tuple[str, str], str]:
    """The environment of each task of the project's live workflows. Those that GitOps applied lack its label."""
    live = await cluster.all(WORKFLOW, labels=f"{PROJECT_LABEL}={project.name}")
    for name in deployed - {each["metadata"]["name"] for each in live}:
        live += filter(None, [await cluster.find(WORKFLOW, name)])
    return {
        (workflow["metadata"]["name"], task["name"]): task["environment"]
        for workflow in live
        for task in workflow["spec"]["tasks"]
        if "environment" in task
    }


class _Installer:
    def __init__(
        self, cluster: Cluster, server: Server | None, options: PackageOptions, say: Callable[[str], None]
    ) -> None:
        self._server, self._options, self._say = server, options, say
        self._builder = server and Builder(cluster, server, options.index_secret, say)

    async def provide(
        self, need: Need, digest: str, current: str | None, earlier: str | None
    ) -> tuple[str, Environment | None]:
        """A dry run gives only the name of one that is not installed yet."""
        options, image = self._options, _image(need)
        name = current or digest + "0" * _TIME_LENGTH
        stored = await self._find(name)
        if stored and not (options.upgrade or options.reinstall):
            return name, stored
        if options.dry_run or not self._builder:
            self._say(f"Would install {need.recipe} in {image}.")
            return name, stored
        before = stored or (await self._find(earlier) if earlier else None)
        # Another clock may be ahead of this one.
        moment = max(int(time.time() * 1000), int(name[_DIGEST_LENGTH:], 16) + 1)
        new_name = f"{digest}{moment:0{_TIME_LENGTH}x}" if stored else name
        self._say(f"Installing {need.recipe} in {image}.")
        versions = before.packages if before else {}
        await self._builder.build(new_name, need.recipe, need.task, image, {} if options.upgrade else versions)
        if not (built := await self._find(new_name)):
            raise ProjectError("the store has lost the packages that were just installed; deploy again")
        if stored and stored.digest == built.digest:
            self._say("The packages are the same as before.")
            return name, stored
        self._say(_summary(built, versions) if built.python else f"{image} has no python3, and gets no packages.")
        return new_name, built

    async def _find(self, name: str) -> Environment | None:
        """Asking also keeps it from being collected before the Workflow pins it."""
        if self._server and await self._server.has_archive("environments", name):
            return await read_environment(self._server, name)
        return None


def _summary(built: Environment, before: dict[str, str]) -> str:
    changes = [
        f"{name} {before[name]} -> {version}" if name in before else f"{name} {version}"
        for name, version in built.packages.items()
        if before.get(name) != version
    ]
    new = f" New: {some(changes, _MOST_CHANGES_NAMED)}" if changes else ""
    return f"Installed {counted(len(built.packages), 'package')} for Python {built.python}.{new}"


def _image(need: Need) -> str:
    """A template gives the image of a run with no parameters of its own."""
    task, spec = need.task, need.spec
    known = {name: value for name, value in with_defaults(spec.params or {}, {}).items() if value is not None}
    try:
        given = main_container(task).get("image")
        return str(given or template.render_text(task.image or "", {"params": known, "vars": spec.vars or {}}))
    except template.TemplateError:
        raise ProjectError(
            f'task "{task.name}" has the image {task.image}, which only a run knows, so its packages cannot be '
            "installed. Make it of vars and of params with defaults, or set packages: []"
        ) from None


def _pin(need: Need, name: str, environment: Environment | None) -> None:
    if environment and not environment.python:
        if need.task.packages or need.task.python is not None or need.task.call:
            raise ProjectError(
                f'task "{need.task.name}" needs Python, and {_image(need)} has no python3. '
                "If the image has changed, deploy with --reinstall"
            )
        return
    need.written["environment"] = name
    # A cluster may have nodes of several kinds, and compiled code runs on one.
    if environment and (arch := _ARCHES.get(environment.machine or "")):
        selector = {"podTemplate": {"spec": {"nodeSelector": {_ARCH_LABEL: arch}}}}
        need.written.update(merge(need.written, selector))
