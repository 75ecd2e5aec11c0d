"""A lecturer can project the course unchanged from `make lab`."""

import json
import re
from itertools import pairwise
from pathlib import Path

import pytest
from nbformat import from_dict

from notebooks.lab import LIVE_WIDGET, before_save

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def cells(path):
    found = from_dict(json.loads(path.read_text("utf-8"))).cells
    for cell in found:
        cell.source = "".join(cell.source)
    return found


def prose(path):
    return "\n".join(cell.source for cell in cells(path) if cell.cell_type == "markdown")


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {title.replace(" ", "-").lower() for title in titles}


@each_notebook
def test_links_open_under_the_root_that_make_lab_serves(path):
    served = ROOT / re.search(r"root_dir=(\S+)", (ROOT / "Makefile").read_text("utf-8"))[1]
    for link, anchor in re.findall(r"\]\((?![a-z]+:)([^)#\s]+)#?([^)]*)\)", prose(path)):
        target = (path.parent / link).resolve()
        assert target.is_file(), link
        assert target.is_relative_to(served.resolve()), link
        assert not anchor or anchor.lower() in anchors(target), link


def test_next_leads_from_the_tour_through_every_notebook():
    links = [re.search(r"^Next: \[.*?\]\((.*?)\)", prose(path), re.M) for path in NOTEBOOKS[:-1]]
    assert [link and link[1] for link in links] == [path.name for path in NOTEBOOKS[1:]]


def test_each_notebook_links_to_the_one_before():
    pairs = pairwise(NOTEBOOKS)
    assert [path.name for before, path in pairs if f"]({before.name})" not in prose(path)] == []


@each_notebook
def test_exercises_have_a_cell_to_try_in_and_folded_solutions(path):
    found = cells(path)
    start = next(i for i, cell in enumerate(found) if cell.source.startswith("## Exercises"))
    exercises, trial, *solutions, closing = found[start:]
    assert trial.cell_type == "code"
    assert all(line.startswith("#") for line in trial.source.splitlines())
    headings = [c for c in solutions if c.cell_type == "markdown" and c.source.startswith("#")]
    numbers = re.findall(r"^(\d+)\. ", exercises.source, re.MULTILINE)
    assert [cell.source for cell in headings] == [f"### Solution {number}" for number in numbers]
    assert solutions[0] is headings[0]
    assert all(cell.metadata.get("jp-MarkdownHeadingCollapsed") for cell in headings)
    assert closing.source.startswith("## ")  # a higher heading ends the last fold


@each_notebook
def test_no_stored_output_needs_a_kernel(path):
    assert LIVE_WIDGET not in path.read_text("utf-8")


def test_saving_keeps_the_picture_of_a_slider():
    data = {LIVE_WIDGET: {"model_id": "1"}, "image/png": "picture"}
    content = {"metadata": {}, "cells": [{"outputs": [{"data": data}]}]}
    before_save(model={"type": "notebook", "content": content}, path="any.ipynb")
    assert data == {"image/png": "picture"}
