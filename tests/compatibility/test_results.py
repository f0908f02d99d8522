"""The manual promises that a Python result has the attributes of its command's JSON."""

from kb.model.values import as_json

ERROR = "ModuleNotFoundError: No module named 'yaml'"


def test_results_have_the_attributes_of_their_json(base):
    captured = base.capture("Rebuild the image", rule="Pin yaml", error=ERROR, guards=["rm -rf"])
    again = base.capture("Rebuild the image", rule="Vendor yaml")
    assert (again.rule, again.differing_rule) == ("Pin yaml", "Vendor yaml")
    preflight, recall = base.preflight("rebuild the image"), base.recall(ERROR)
    results = [captured, again, preflight, preflight.hits[0], recall, recall.hits[0]]
    results += [recall.diagnosis, base.feedback(captured.id, worked=True), base.done("a task")]
    results += [base.sweep(), base.log()[0], base.stats()]
    results += [base.diff("HEAD~3")[0], base.sync()[0], base.archive(captured.id), base.undo()]
    for result in results:
        assert [key for key in as_json(result) if not hasattr(result, key)] == [], result
