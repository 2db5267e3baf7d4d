"""Finding flows, and describing them without running them."""

import inspect
import tempfile
from contextlib import contextmanager
from pathlib import Path

import msgspec
from hypothesis import example, given
from hypothesis import strategies as st

from roost.core.errors import Code, RoostError
from roost.runs import finding, library

FILES = ["a.py", "b.py", "a.b.py", "é.py", "_a.py", ".a.py", "a.txt"]
REVIEW = Path(finding.BUILT_IN, "review.py").read_bytes()


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


def described(source):
    with scratch() as root:
        (root / "f.py").write_bytes(source)
        return library.describe(root / "f.py", finding.places(str(root), f"{root}/c/config.toml"))


@given(st.lists(st.sets(st.sampled_from(FILES)), max_size=3))
def test_a_name_is_found_in_the_first_place_that_has_it(contents):
    with scratch() as root:
        places, wanted = [str(root / f"[{n}]") for n in range(len(contents) + 1)], {}
        for place, files in zip(places[1:], contents, strict=True):
            Path(place).mkdir()
            for name in files:
                Path(place, name).touch()
                if name in FILES[:4]:
                    wanted.setdefault(name.removesuffix(".py"), f"{place}/{name}")
        assert {name: finding.find(name, places, "/") for name in finding.named(places)} == wanted


@given(st.lists(st.sampled_from([*"a./*~\0é", ".py", "..", "x" * 300])).map("".join))
def test_any_word_finds_a_file_or_is_not_found(word):
    with scratch() as root:
        (root / "a.py").touch()
        try:
            assert Path(finding.find(word, [str(root)], str(root))).is_file()
        except RoostError as error:
            assert error.code is Code.NOT_FOUND


@given(st.lists(st.sets(st.sampled_from([".git", finding.PROJECT])), min_size=1, max_size=4))
def test_flows_are_never_taken_from_above_the_repository(marks):
    with scratch() as root:
        upward = [root.joinpath(*"d" * depth) for depth in range(len(marks), 0, -1)]
        upward[0].mkdir(parents=True)
        for directory, names in zip(upward, marks, strict=True):
            for name in names:
                (directory / name).mkdir(parents=True)
                (directory / name / "HEAD").touch()
        (root / ".git").mkdir()
        in_repository = any(".git" in names for names in marks)
        nearest = next(n for n, names in enumerate(marks) if names) if in_repository else 0
        assert finding.project(str(upward[0])) == str(upward[nearest])


@given(st.integers(0, len(REVIEW)), st.integers(0, 40), st.binary(max_size=6))
@example(0, 0, b"\0")
@example(0, 0, b"# coding: nothing\n")
@example(0, 0, b"# coding: hex\n")
@example(0, 0, b"x = " + b"-" * 100_000 + b"1\n")
@example(0, 0, b"x = 1" + b"+1" * 100_000 + b"\n")
@example(0, len(REVIEW), b"@flow\ndef run(a, t, x=0x" + b"f" * 9000 + b"): '\\ud800'")
def test_a_damaged_flow_is_described_or_has_an_error(at, cut, put):
    flow = described(REVIEW[:at] + put + REVIEW[at + cut :])
    assert msgspec.json.decode(msgspec.json.encode(flow))["name"] == "f"
    assert "None" not in (flow.error or "").partition(":")[0]


@given(st.integers(0, 3), st.integers(0, 3), st.lists(st.booleans(), max_size=2), st.integers(0, 3))
def test_params_are_described_as_python_reads_them(required, optional, keywords, slash):
    words = ["agents: Team", "task", *(f"r{n}: int" for n in range(required))]
    words += [f"o{n}: int = {n}" for n in range(optional)]
    words[slash:slash] = ["/"] if slash in (1, 2) else []
    words += ["*"] * bool(keywords) + [f"k{n}{' = 7' * has}" for n, has in enumerate(keywords)]
    source = f"class Team:\n    a: int\n@flow\ndef run({', '.join(words)}): pass"
    exec(source, scope := {"flow": lambda function: function})
    params = list(inspect.signature(scope["run"]).parameters.values())[2:]

    flow = described(source.encode())
    assert (flow.roles, bool(flow.error)) == ({"a": "int"}, False)
    assert [(one.name, one.default) for one in flow.params] == [
        (one.name, None if one.default is one.empty else str(one.default)) for one in params
    ]
