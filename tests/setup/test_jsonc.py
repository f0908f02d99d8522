import json

from hypothesis import given
from hypothesis import strategies as st

from kb.setup.settings import changed_to, without_comments

KEYS = st.sampled_from(["a", "b", "//c", '"/*'])
VALUES = st.recursive(
    st.none() | st.integers(2, 4) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=3)


@given(OBJECTS, OBJECTS, st.sampled_from([None, 2]), st.sampled_from([' // "n", }', " /* , ] */"]))
def test_any_change_gives_what_is_wanted(before, wanted, indent, comment):
    text = json.dumps(before, indent=indent).replace("\n", f"{comment}\n")
    changed = changed_to(f"// top\n{text} // end", wanted, "  ")
    assert json.loads(without_comments(changed)) == wanted
    assert changed.startswith("// top\n") and changed.endswith("// end")
