import pytest

from kb.core.targets import code_in
from tests.search.shelf import EMAIL, corpus_of, preflight, starter_pack, three

ORDINARY = {
    "shop/orders.py": [
        "def send_order_email(customer, index):",
        "    # never call pickle.loads here",
        "    return deploy(image, table.index(customer))",
    ],
    "web/Cart.tsx": [
        "const [items, setItems] = useState([]);",
        "useEffect(() => { load(id).then(setItems); }, [id]);",
        "return items.map((item) => <Row key={item.id} {...item} />);",
    ],
    "docs/safety.md": ["Do not use pickle.loads."],
}


def preflight_code(corpus, added):
    codes = {path: code_in(path, lines) for path, lines in added.items()}
    return [hit for path in codes for hit in preflight(corpus, "", files=[path], code=codes[path])]


@pytest.fixture
def corpus():
    email = EMAIL | {"files": ["mailers/**"], "when": ["bulk send"]}
    return three(
        pickle={"rule": "Never unpickle user input", "code": ["pickle.loads"]}, email=email
    ).corpus()


@pytest.mark.parametrize(
    ("path", "line", "id_", "why"),
    [
        ("a.py", "data = pickle.loads(body)", "pickle", "pickle.loads in a.py"),
        ("mailers/a.py", "x = 1", "email", "covers mailers/a.py"),
        ("a.py", "bulk_send(users)", "email", 'when "bulk send"'),
    ],
)
def test_changed_code_brings_up_its_rule(corpus, path, line, id_, why):
    assert [(hit.id, hit.why) for hit in preflight_code(corpus, {path: [line]})] == [(id_, why)]


def test_a_longer_name_is_another_name(corpus):
    assert preflight_code(corpus, {"a.py": ["cloudpickle.loads(x); pickle.loads_safely(x)"]}) == []


def test_an_ordinary_change_is_met_with_silence(corpus):
    assert preflight_code(corpus_of(*corpus.catalogs, starter_pack()), ORDINARY) == []
