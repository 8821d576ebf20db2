"""Pods that are bound to nodes which the input lacks."""

from tests.cli.views.html.test_page import Page
from tests.support.api_objects import crowded_cluster, node, pod
from tests.support.dump_forms import pretty
from tests.support.invoking import streamer

FINISHED = pod("job-0", "n9", status={"phase": "Succeeded"})
STRAYS = [node("n1"), pod("web-0"), pod("web-1", "n7"), pod("web-2", "n7"), FINISHED]
TOLD = "2 pods on 1 missing node (n7) could not be checked"


def test_they_are_no_all_clear():
    done = streamer("check", "-", stdin=pretty(STRAYS))
    assert done.exit_code == 0 and f"warning: {TOLD}" in done.stderr
    assert done.stdout.splitlines() == [
        "No violations among the pods that could be checked. Checked 2 pods on 1 node.",
        f"{TOLD} or counted.",
    ]
    page = Page(STRAYS, exit_code=0)
    assert TOLD in page.text and "Every rule that was checked holds" not in page.text


def test_explain_does_not_clear_such_a_pod():
    done = streamer("explain", "-", "--pod=shop/web-1", stdin=pretty(STRAYS))
    assert f"warning: {TOLD}" in done.stderr
    assert "its node n7 is missing" in done.stdout and "no violation" not in done.stdout


def test_the_list_of_nodes_is_bounded():
    strays = [pod(f"api-{n}", f"x{n:03}") for n in range(200)]
    done = streamer("check", "-", stdin=pretty([*crowded_cluster(), *strays]))
    told = "200 pods on 200 missing nodes (x000, x001, x002, x003, x004 and 195 more)"
    assert told in done.stdout and told in done.stderr


def test_finished_and_unbound_pods_do_not_count():
    items = [node("n1"), FINISHED, pod("web-0", None, status={"phase": "Pending"})]
    done = streamer("check", "-", "--rule=NodeAffinity", stdin=pretty(items))
    assert done.stdout.startswith("No violations. ") and "missing node" not in done.stderr
