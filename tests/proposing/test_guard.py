import pytest

from hyperagents.errors import InputError, Refused
from hyperagents.proposing.guard import LOCK, UNLOCK, Guard
from hyperagents.spec.config import parse_config
from hyperagents.spec.tasks import Splits, Task
from hyperagents.spec.variant import Variant
from hyperagents.store.snapshot import Snapshot


def task(text, expected="billing"):
    return Task(key=text, cluster=text, data={"question_id": 1, "input": text, "expected": expected})


SEALING = Splits(
    learn=[task("jo@example.com, order 88231"), task("why was I charged twice this month")],
    select=[task("my card was declined at the till")],
    sealed=[task("one two three four five six seven eight nine ten eleven"), task("where is my parcel now")],
)
KNOWN = [task("what is the capital of France", "Paris"), task("a fee I don't know", "Ask the bank")]


def check(old, new, path="p.md", splits=SEALING):
    baseline = Variant({path: old.encode()})
    guard = Guard(Snapshot([path], baseline, Variant({})), {"d": splits}, parse_config({"domains": {}}))
    guard.check(Variant({path: new.encode()}), baseline)


@pytest.mark.parametrize(
    ("added", "why"),
    [
        ("Refund order 88231", "long number"),
        ("Write to JO@example.com", "address"),
        ("If asked 'Where is my parcel now?' say soon", "held out"),
        ("My card was  declined at the till", "held out"),
        ("two three four five six seven eight nine", "held out"),
        ("Greet {user.name}", "adds the placeholder"),
        ("Use ${HOME}", "adds the placeholder"),
        ("x" * 6001, "over the cap"),
        ("  \n", "changes nothing"),
    ],
)
def test_refused_additions(added, why):
    with pytest.raises(Refused, match=why) as refusal:
        check("Be kind.\n", "Be kind.\n" + added)
    assert "88231" not in str(refusal.value) and "parcel" not in str(refusal.value)


@pytest.mark.parametrize(
    "added",
    [
        "Use the label billing.",
        'Reply like {"a": 1}, or {} or {"b": {"c": 2}}.',
        "Refunds over $20 or US$5 need approval, 100% of the time.",
        "Input: why was I charged twice this month\nOutput: billing",
        r"Put it in \boxed{answer}, as \frac{a}{b} or x^{n}. Match \d{4}-\d{2}. Solve $ax+b$; $ref and $HOME stay.",
        "x" * 1990,
    ],
)
def test_allowed_additions(added):
    assert check("Be kind.\n", "Be kind.\n" + added) is None


@pytest.mark.parametrize(
    "name", ["{q}", "{q!r}", "{0}", "{}", "{{ q | upper }}", "{% if q %}", "${Q}", "$ARGUMENTS", "%(q)s", "%s", "$1"]
)
def test_every_kind_of_placeholder_must_stay(name):
    with pytest.raises(Refused, match="drops the placeholder"):
        check(f"Answer {name} now", "Answer now", ".claude/commands/go.md")


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("---\nname: a\n---\nHi", "---\nname: b\n---\nHi", '"name"'),
        ("---\nname: a\n---\nHi", "---\nname: a\ntools: Bash\n---\nHi", '"tools"'),
        ("---\ntools:\n  - Read\n---\nHi", "---\ntools:\n  - Read\n  - Bash\n---\nHi", '"tools"'),
        ("---\nname: a\ntools: Read\n---\nHi", "Note\n---\nname: a\ntools: Read\n---\nHi", "front matter"),
        ("---\ndescription: a\n---\nHi", "---\ndescription: a: b: c\n---\nHi", "valid YAML"),
        ("Hi", "---\nallowed-tools: Bash\n---\nHi", '"allowed-tools"'),
        (f"{LOCK}\nNo refunds.\n{UNLOCK}\n", f"{LOCK}\nNo refunds.\nUsually.\n{UNLOCK}\n", "locked"),
        ("a\n<!-- END -->\n", "a\nb<!-- END -->\n", "own line"),
        ("Hi", "\n", "empty"),
    ],
)
def test_structure_must_stay(old, new, why):
    with pytest.raises(Refused, match=why):
        check(old, new)


def test_a_description_may_change_even_in_front_matter_that_is_not_strict_yaml():
    assert (
        check("---\nname: a\ndescription: Use: when: x\n---\nHi", "---\nname: a\ndescription: Use: y\n---\nHi") is None
    )


def test_code_must_still_parse():
    with pytest.raises(Refused, match="does not parse"):
        check("x = 1\n", "x = (\n", "hook.py")


def test_with_nothing_sealed_tasks_and_answers_may_not_be_copied():
    splits = Splits(learn=KNOWN, select=KNOWN)
    for added in ("Say Paris.", "Input: a fee I don't know"):
        with pytest.raises(Refused, match="too few tasks"):
            check("Hi. ", "Hi. " + added, splits=splits)
    check("Hi. ", "Hi. Fees are billing.", splits=splits)


def test_a_lock_without_an_end_is_an_error():
    with pytest.raises(InputError, match="needs one"):
        check(f"{LOCK}\nHi", "Hello")


@pytest.mark.parametrize(
    "name",
    ["{{ doc['text'] }}", "{{ q.strip() }}", '{{ q or "x" }}', "{{.Question}}", "{вопрос}", "{% if a\n %}", "$name"],
)
def test_less_plain_placeholders_must_stay_too(name):
    with pytest.raises(Refused, match="drops the placeholder"):
        check(f"Answer {name} now.", "Answer politely now.")


@pytest.mark.parametrize(
    ("old", "new"), [("Tell %s of %s.", "Tell %s."), ("Hi {}.", "Hi {} {}."), ("Hi $me", "$me $you")]
)
def test_a_kind_that_the_baseline_uses_is_held_strictly(old, new):
    with pytest.raises(Refused, match="placeholder"):
        check(old, new)


@pytest.mark.parametrize(
    ("data", "added"),
    [
        ({"input": "card stolen", "expected": "no"}, "card stolen -> no"),
        ({"input": "我的信用卡被偷了", "expected": "A"}, "我的信用卡被偷了"),
        ({"input": "capital of Australia", "expected": ["Canberra"]}, "Say Canberra."),
        ({"input": {"q": "who wrote the long novel"}, "expected": {"a": 1}}, "Who wrote the long novel?"),
        ({"question": "who wrote it", "answer": "Tolstoy"}, "It is Tolstoy."),
    ],
)
def test_a_small_set_cannot_be_memorised_whatever_its_shape(data, added):
    tasks = [Task(key="k", cluster="c", data={"question_id": 1, **data})]
    with pytest.raises(Refused, match="too few tasks"):
        check("Hi.\n", f"Hi.\n{added}", splits=Splits(learn=tasks, select=tasks))


def test_a_label_may_be_named_even_if_one_task_alone_has_it():
    tasks = [task(f"a review of film {n}", label) for n, label in enumerate(["positive", "negative"] * 2 + ["neutral"])]
    assert check("Hi. ", "Say positive, negative or neutral.", splits=Splits(learn=tasks, select=tasks)) is None
