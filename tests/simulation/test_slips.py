"""Well-known mistakes, from the manifest to the containers."""

from dev.sim import Simulation
from tests.simulation.pipelines import phases, script, task
from tidemill.api import kinds


def test_a_workflow_with_warnings_runs_and_tells_of_each_once():
    with Simulation() as sim:
        sim.workflow("w", [task("a")], vars={"file": "/in/{{ ds }}"})
        assert sim.finish(sim.start_run("w"))["phase"] == "Succeeded"
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"owner": "ann"}})
        sim.run_for(60)
        (warning,) = sim.status(kinds.WORKFLOW, "w")["warnings"]
        assert warning.startswith("spec.vars.file: {{ ds }} stays as it is")
        assert [each["message"] for each in sim.objects(kinds.EVENT) if each["reason"] == "LintWarning"] == [warning]
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"vars": None}})
        sim.run_for(60)
        assert "warnings" not in sim.status(kinds.WORKFLOW, "w")


def test_templates_in_items_and_in_quotes_are_rendered():
    items = ["/in/{{ ds }}", {"n": "{{ tasks.a.output }}"}, "{{.Name}}", "{% raw %}{{ ds }}{% endraw %}"]
    tasks = [
        task("a"),
        task("each", "a", forEach=items, triggerRule="always", env={"ITEM": "{{ item | tojson }}"}),
        task("yes", "a", when="'{{ tasks.a.output }}' == '7' and tasks.a.phase == 'success' and trigger == 'Manual'"),
        task("only-b", forEach=["a", "b"], when="'{{ item }}' == 'b'"),
        task("no", "a", when="tasks.a.phase != 'success' or logical_date != '2024-03-04'"),
    ]
    with Simulation(script({"a": {"output": "7"}})) as sim:
        sim.workflow("w", tasks)
        status = sim.finish(sim.start_run("w", logicalDate="2024-03-04 06:00"))
        assert [phases(status)[name] for name in ("yes", "no")] == ["Succeeded", "Skipped"]
        assert [each["phase"] for each in status["tasks"]["only-b"]["instances"].values()] == ["Skipped", "Succeeded"]
        seen = {each.job.env["ITEM"] for each in sim.containers if "ITEM" in each.job.env}
        assert seen == {'"/in/2024-03-04"', '{"n": 7}', '"{{.Name}}"', '"{{ ds }}"'}
