"""Random stories for the fault tests. A feature adds a subclass of `Scenario`, and lists it in `SCENARIOS`."""

from abc import ABC, abstractmethod
from datetime import timedelta
from random import Random
from typing import get_args

from dev.sim import Behaviour, Faults, Simulation
from dev.sim.container import Disruption
from tests.simulation import invariants
from tidemill.api import kinds
from tidemill.api.run import FINISHED
from tidemill.api.times import parse_time

RULES = ("all_success",) * 4 + ("all_done", "none_failed", "one_success", "one_failed")


class Scenario(ABC):
    checks = invariants.INVARIANTS

    def __init__(self, seed):
        self.seed, self.random = seed, Random(f"story {seed}")

    @abstractmethod
    def act(self, sim):
        """Do what the users do. Afterwards nothing may go on making runs for ever."""

    def check(self, sim):  # noqa: B027
        """Assert what is particular to the story, once every run has ended."""

    def faults(self):
        return Faults.drawn(Random(f"faults {self.seed}"))

    def behave(self, job):
        random = Random(f"{self.seed} {job.name}")
        return Behaviour(
            exit_code=random.choices((0, 1, 99), (16, 3, 1))[0],
            duration=random.choice((0, 0, 1, 5, 40)),
            stop_delay=random.choice((0.1, 5, 60)),
            stop_code=random.choice((0, 143)),
            disruption=random.choice(get_args(Disruption)) if random.random() < 0.15 else None,
            disrupted_after=random.uniform(0, 4),
            start_error="failed to create containerd task: context canceled" if random.random() < 0.04 else "",
        )

    def tasks(self, most):
        random, tasks = self.random, []
        for number in range(random.randint(1, most)):
            upstream = [each["name"] for each in random.sample(tasks, min(number, random.randint(0, 3)))]
            task = {"name": f"t{number}", "dependsOn": upstream, "triggerRule": random.choice(RULES)}
            if random.random() < 0.1:
                task["join"] = True
            else:
                task |= {"shell": "work"} if number % 2 else {"command": ["work"]}
                task |= {"retries": random.choice((0, 1, 3)), "retryDelay": random.choice((1, 20))}
                task |= {"skipExitCodes": [99]} | ({"timeout": 20} if random.random() < 0.2 else {})
            tasks.append(task)
        return tasks

    def play(self, faults):
        with Simulation(self.behave, seed=self.seed, faults=faults) as sim:
            self.act(sim)
            sim.run_until(
                lambda: all(run.get("status", {}).get("phase") in FINISHED for run in sim.objects(kinds.RUN)), 4 * 3600
            )
            sim.network.faults = Faults()
            sim.run_for(600)
            for invariant in self.checks:
                invariant(sim)
            self.check(sim)
            invariants.deleting_everything_leaves_nothing(sim)
        return sim


class Graphs(Scenario):
    """Manual runs of a graph that is edited under them."""

    def act(self, sim):
        sim.workflow("w", self.tasks(10), maxActiveTasks=self.random.choice((1, 2, 4, 256)))
        for _ in range(self.random.randint(1, 3)):
            sim.start_run("w")
            sim.run_for(self.random.uniform(0, 20))
            if self.random.random() < 0.5:
                sim.patch(kinds.WORKFLOW, "w", {"spec": {"tasks": self.tasks(10)}})

    def check(self, sim):
        for run, spec, _ in invariants.started_runs(sim):
            states = run["status"]["tasks"]
            failed = any(state["phase"] in ("Failed", "UpstreamFailed") for state in states.values())
            assert states.keys() == {task["name"] for task in spec["tasks"]}
            assert run["status"]["phase"] == ("Failed" if failed else "Succeeded")


class Stops(Scenario):
    """Runs that are cancelled, or that time out, at any moment."""

    def act(self, sim):
        sim.workflow("w", self.tasks(8), maxActiveTasks=4, timeout=self.random.choice((15, 60, 3600)))
        for _ in range(2):
            run = sim.start_run("w")
            sim.run_for(self.random.uniform(0, self.random.choice((2, 30))))
            sim.request(run, "Cancel")

    def check(self, sim):
        for run in sim.objects(kinds.RUN):
            (answer,) = run["status"]["requests"].values()
            if answer == "Done":
                assert run["status"]["reason"] in ("Cancelled", "RunTimeout")


class Schedules(Scenario):
    """A schedule whose period is longer than any outage, so that no interval may be skipped."""

    def act(self, sim):
        minutes, count = self.random.choice((5, 10, 30)), self.random.randint(2, 5)
        schedule = self.random.choice(({"cron": f"*/{minutes} * * * *"}, {"every": f"{minutes}m"}))
        # The simulation starts on a tick, so a cron's first run would depend on which side of it the creation fell.
        sim.run_for(self.random.randint(1, 200))
        workflow = sim.workflow("w", self.tasks(3), schedule=schedule)
        period = timedelta(minutes=minutes)
        first = sim.loop.start if "cron" in schedule else parse_time(workflow["metadata"]["creationTimestamp"])
        self.expected = [(first + n * period, first + (n + 1) * period) for n in range(count)]
        sim.run_for(self.expected[-1][1] + period * 0.8 - sim.now)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"schedule": None}})

    def check(self, sim):
        statuses = [run["status"] for run in sim.history(kinds.RUN)]
        assert [
            (parse_time(each["intervalStart"]), parse_time(each["intervalEnd"])) for each in statuses
        ] == self.expected
        assert all(parse_time(each["startedAt"]) >= parse_time(each["intervalEnd"]) for each in statuses)


class Pipelines(Scenario):
    """Fan-out, branches and groups between a setup and its clean-up, sometimes cancelled."""

    def pipeline(self, sim):
        random, tasks, fans = self.random, self.tasks(6), []
        for task in tasks:
            draw = random.random()
            if fans and draw < 0.4:
                task["dependsOnEach"] = random.choice(fans)
            elif draw < 0.7:
                # Long items are kept outside the status.
                task["forEach"] = [f"{n}" * random.choice((1, 3000)) for n in range(random.choice((0, 2, 3, 3)))]
            if draw < 0.7:
                fans.append(task["name"])
            if random.random() < 0.2:
                task["when"] = "index != 1" if draw < 0.7 else random.choice(("true", "false"))
            task["group"] = random.choice(("work", "work.inner"))
        tasks += [
            {"name": "up", "shell": "work", "retries": 3, "retryDelay": 1},
            {"name": "down", "shell": "work", "dependsOn": ["work"], "cleanup": {"of": ["up"]}},
        ]
        tasks[0]["group"] = "work.inner"
        groups = [{"name": "work", "dependsOn": ["up"]}, {"name": "work.inner"}]
        sim.workflow("w", tasks, groups=groups, maxActiveTasks=random.choice((2, 4, 256)))
        self.run = sim.start_run("w")
        return tasks

    def act(self, sim):
        self.pipeline(sim)
        if self.random.random() < 0.4:
            sim.run_for(self.random.uniform(0, 40))
            sim.request(self.run, "Cancel")

    def check(self, sim):
        states, by_task = (
            sim.status(kinds.RUN, self.run).get("tasks"),
            invariants.grouped(sim.containers, lambda job: job.task),
        )
        assert not by_task["up"] or states["down"].get("attempt")
        for down in by_task["down"]:
            assert all(each.ended <= down.started for each in sim.containers if each.job.task != "down")


class Reruns(Pipelines):
    """Requests of every kind at any moment."""

    checks = invariants.UNCONDITIONAL

    def act(self, sim):
        random, tasks = self.random, self.pipeline(sim)
        self.starts = set()
        sim.store.subscribe(kinds.RUN, lambda _, run, __: self.starts.add(run.get("status", {}).get("startedAt")))
        names = ["work", *(task["name"] for task in tasks), *(f"{task['name']}[1]" for task in tasks[:-2])]
        for _ in range(random.randint(1, 5)):
            sim.run_for(random.uniform(0, random.choice((2, 20, 200))))
            action = random.choice(("Rerun", "Rerun", "Rerun", "MarkSucceeded", "MarkFailed", "Cancel"))
            chosen = {"tasks": [random.choice(names)]} if random.random() < 0.6 else {}
            sim.request(self.run, action, downstream=random.random() < 0.8, latest=random.random() < 0.2, **chosen)
        asked = sim.get(kinds.RUN, self.run)["spec"]["requests"].keys()
        sim.run_until(lambda: sim.status(kinds.RUN, self.run).get("requests", {}).keys() == asked, 4 * 3600)

    def check(self, sim):
        for state in sim.status(kinds.RUN, self.run).get("tasks", {}).values():
            assert state["phase"] in FINISHED
        assert len(self.starts - {None}) <= 1
        invariants.marks_leave_attempts_true(sim)


class OnWorkers:
    """Mixed into a story: most of its tasks ask for workers, and many are short enough for windows."""

    def tasks(self, most):
        return [task | {"workers": self.random.choice((0, 1, 2, 2, 2, 3))} for task in super().tasks(most)]

    def behave(self, job):
        is_short = Random(f"short {self.seed} {job.name}").random() < 0.4
        return Behaviour() if is_short else super().behave(job)


class GraphsOnWorkers(OnWorkers, Graphs):
    pass


class StopsOnWorkers(OnWorkers, Stops):
    pass


class PipelinesOnWorkers(OnWorkers, Pipelines):
    pass


class RerunsOnWorkers(OnWorkers, Reruns):
    pass


class Windows(Scenario):
    """Many short items on workers, with a few long ones among them, while the workers are disrupted."""

    def act(self, sim):
        random = self.random
        self.limits = {"parallelism": random.choice((1, 2, 100)), "workers": random.choice((1, 2, 3))}
        items = {"name": "items", "shell": "work", "forEach": list(range(40)), "retries": 5, "retryDelay": 1}
        after = {"name": "after", "shell": "work", "dependsOnEach": "items", "workers": 2, "retries": 5}
        sim.workflow("w", [items | self.limits, after], maxActiveTasks=random.choice((1, 2, 256)))
        sim.start_run("w")

    def behave(self, job):
        is_plain = job.worker and Random(f"plain {self.seed} {job.name}").random() < 0.9
        return Behaviour() if is_plain else super().behave(job)

    def check(self, sim):
        items = [each for each in sim.containers if each.job.task == "items"]
        assert invariants.most_at_once(items) <= min(self.limits.values())
        (run,) = sim.objects(kinds.RUN)
        assert run["status"]["phase"] == "Succeeded", run["status"]["message"]
        assert {invariants.index_of(each.job) for each in items} == set(range(40))


SCENARIOS = (Graphs, Stops, Schedules, Pipelines, Reruns)
WORKER_SCENARIOS = (GraphsOnWorkers, StopsOnWorkers, PipelinesOnWorkers, RerunsOnWorkers, Windows)
