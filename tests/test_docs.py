"""The manual's examples run, and its links lead somewhere."""

import inspect
import re
from operator import attrgetter
from pathlib import Path

import pytest

import toolkit

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?![a-z]+:)([^)#\s]+)[^)]*\)")


@pytest.mark.compiled
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "example"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that errors give the page's line
        exec(compile(padding + block[1], page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_files_resolve(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", [*PAGES, *NOTEBOOKS], ids=lambda page: page.name)
def test_a_link_to_a_section_names_it(page):
    """JupyterLab opens such a link at the top of the page, so its words must say where to look."""

    def anchor(title):
        return re.sub(r"[^\w-]", "", "-".join(title.lower().split()))

    text = page.read_text("utf-8").replace('\\n",\n', " ")  # a notebook quotes each line
    for words, file, section in re.findall(r"\[([^][]*)\]\(([\w./-]+\.md)#([^)]+)\)", text):
        titles = re.findall(r"^#+ (.*)", (page.parent / file).read_text("utf-8"), re.MULTILINE)
        assert section.lower() in map(anchor, titles)
        assert section.lower() in anchor(words.replace('"', ""))


API = (ROOT / "docs" / "api.md").read_text("utf-8")
LISTED = "".join(re.findall(r"^```text\n(.*?)^```", API, re.DOTALL | re.MULTILINE))
CALLS = dict(re.findall(r"^([\w.]+)\((.*?)\)(?: ->[^\n]*)?$", LISTED, re.DOTALL | re.MULTILINE))


def test_the_api_page_has_every_public_name():
    modules = toolkit, toolkit.datasets, toolkit.estimators, toolkit.experiments
    words = set(re.findall(r"\w+", API))
    assert {name for module in modules for name in module.__all__} - words == set()


@pytest.mark.parametrize("name", CALLS)
def test_a_documented_call_still_works(name):
    """Arguments may be added, but those on the page keep their places, names and defaults."""
    promised = inspect.signature(eval(f"lambda {' '.join(CALLS[name].split())}: None")).parameters
    actual = inspect.signature(attrgetter(name)(toolkit)).parameters
    for place, (key, parameter) in enumerate(promised.items()):
        assert (actual[key].kind, actual[key].default) == (parameter.kind, parameter.default)
        assert parameter.kind != parameter.POSITIONAL_OR_KEYWORD or list(actual)[place] == key


MODULES = toolkit, toolkit.datasets, toolkit.estimators, toolkit.experiments
PUBLIC = {name: getattr(module, name) for module in MODULES for name in module.__all__}
PUBLIC["compile"] = toolkit.compile


def test_help_describes_every_argument_and_the_result():
    lacking = {}
    for name, thing in PUBLIC.items():
        is_estimator = hasattr(thing, "get_params")
        if inspect.isfunction(thing) or is_estimator:
            text = inspect.getdoc(thing)
            # An entry reads "first, second : description", as in NumPy's own docstrings.
            described = re.findall(r"\w+", " ".join(re.findall(r"^([\w, *]+) :", text, re.M)))
            wanted = [*inspect.signature(thing).parameters]
            lacking[name] = [argument for argument in wanted if argument not in described]
            lacking[name] += ["Returns"] * (not is_estimator and "\nReturns\n" not in text)
    assert {name: words for name, words in lacking.items() if words} == {}
