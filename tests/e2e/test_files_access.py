"""Reading a task's files and source as a user, and what the server refuses a real pod."""

import tarfile
import textwrap

from playwright.sync_api import expect

from tests.e2e import ui
from tests.pages import node, tab
from tidemill.api.names import STORED_ANNOTATION
from tidemill.runner.transfer import IDENTITY_FOLDER, TRANSFER_VARIABLE

HELM_VALUES = {"store": {"quota": "2Mi"}, "networkPolicy": {"enabled": True}}
browser, visit = ui.browser, ui.visit

PAGE = "<script>document.title = 'ran'</script>"
PROJECT = {
    "jobs.py": f"""\
        import json, os, pathlib, urllib.error, urllib.request


        def ask(path, token):
            server = json.loads(os.environ["{TRANSFER_VARIABLE}"])["server"]
            headers = {{"Authorization": f"Bearer {{token}}"}}
            request = urllib.request.Request(f"{{server}}/v1/pod/{{path}}", headers=headers)
            try:
                return urllib.request.urlopen(request).status
            except urllib.error.HTTPError as error:
                return error.code


        def make():
            files = pathlib.Path(os.environ["TIDEMILL_FILES"])
            (files / "report 100%.html").write_text({PAGE!r})
            (files / "token").write_text(pathlib.Path("{IDENTITY_FOLDER}/token").read_text())


        def probe(made):
            tokens = {{
                "own": "{IDENTITY_FOLDER}/token",
                "ended": f"{{made}}/token",
                "kubernetes": "/var/run/secrets/kubernetes.io/serviceaccount/token",
            }}
            tokens = {{name: pathlib.Path(path).read_text() for name, path in tokens.items()}}
            answers = {{name: ask("files/make", token) for name, token in tokens.items()}}
            return answers | {{"unpinned": ask("code/" + "0" * 64, tokens["own"])}}
        """,
    "flow.yaml": """\
        apiVersion: tidemill.dev/v1
        kind: Workflow
        metadata: {name: w}
        spec:
          defaults: {image: "python:3.12-slim"}
          tasks:
            - {name: make, call: {function: "jobs:make"}}
            - name: probe
              dependsOn: [make]
              serviceAccountName: default
              call: {function: "jobs:probe", kwargs: {made: "{{ tasks.make.files }}"}}
            - {name: large, shell: 'head -c 50000000 /dev/zero > "$TIDEMILL_FILES/zeros"'}
        """,
}


def test_files_and_source_reach_users_and_only_the_right_pod(ns, visit, tmp_path):
    (project := tmp_path / "project").mkdir()
    for name, text in PROJECT.items():
        (project / name).write_text(textwrap.dedent(text))
    ns.tidemill("deploy", str(project))
    run = ns.start("w")
    tasks = ns.finished(run)["status"]["tasks"]
    assert tasks["probe"]["output"] == {"own": 200, "ended": 403, "kubernetes": 403, "unpinned": 403}
    assert (tasks["large"]["phase"], "quota of 2 MiB" in tasks["large"]["message"]) == ("Failed", True)

    # The run is now only in the store, and its workflow has newer code.
    ns.wait(lambda: ns.get("workflowrun", run)["metadata"]["annotations"][STORED_ANNOTATION], "the run to be stored")
    ns.delete("workflowrun", run)
    (project / "jobs.py").write_text("def make(): ...\ndef probe(made): ...\n")
    ns.tidemill("deploy", str(project))
    ns.tidemill("files", run, "make", "--to", str(tmp_path / "out"))
    assert (tmp_path / "out" / "report 100%.html").read_text() == PAGE

    page = visit("-n", ns.name)
    page.goto(f"/runs/{ns.name}/{run}")
    node(page, "make").click()
    tab(page, "Source")
    expect(page.locator(".source .marked")).to_have_text("def make():")
    page.get_by_label("File of the project").select_option("flow.yaml")
    expect(page.locator(".source")).to_contain_text("kind: Workflow")
    tab(page, "Files")
    link = page.get_by_role("link", name="report 100%.html")
    with page.expect_download() as saved:
        link.click()
    assert (saved.value.suggested_filename, saved.value.path().read_text()) == ("report 100%.html", PAGE)
    headers = page.request.get(link.get_attribute("href")).headers
    assert (headers["content-type"], headers["content-disposition"][:10]) == ("application/octet-stream", "attachment")
    with page.expect_download() as saved:
        page.get_by_role("link", name="Download all").click()
    with tarfile.open(saved.value.path()) as tar:
        assert tar.getnames() == ["report 100%.html", "token"]
