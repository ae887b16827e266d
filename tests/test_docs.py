"""The manual's snippets, commands and links work, and public names are described."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import pytest

import cesn_runner
from cesn_runner import register
from scripts.update_manual import update_tables
from tests.support.paths import REPOSITORY_ROOT

PAGES = sorted([*REPOSITORY_ROOT.glob("*.md"), *REPOSITORY_ROOT.glob("docs/*.md")])
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
PUBLIC = {name: getattr(cesn_runner, name) for name in cesn_runner.__all__ if name != "register"}
PUBLIC |= {f"register.{name}": getattr(register, name) for name in register.__all__}


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_describes_each_parameter_and_its_example_runs(name):
    public, text = PUBLIC[name], inspect.getdoc(PUBLIC[name])
    if not (inspect.isclass(public) and issubclass(public, Exception)):
        for parameter in inspect.signature(public).parameters:
            assert re.search(rf"^\**(\w+, )*{parameter}\b", text, re.MULTILINE), parameter
    examples = doctest.DocTestFinder().find(public, name, globs={"__name__": "example"})
    runner, report = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), []
    for example in examples:
        runner.run(example, out=report.append)
    assert runner.tries and not runner.failures, "".join(report)


@parametrize_pages
def test_a_pages_snippets_run_in_order(page):
    """A snippet that opens with a comment such as `# my_parts.py` is saved under that name."""
    namespace = {"__name__": "page"}
    for language, code in re.findall(
        r"^```(python|yaml)\n(.*?)^```", page.read_text(), re.M | re.S
    ):
        if filename_match := re.search(r"^# (\S+\.(py|yaml))$", code, re.M):
            Path(filename_match[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(filename_match[1]).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)


def test_the_experiments_in_the_manual_and_the_help_have_valid_parameters(cesn):
    """Commands that name a user's file are skipped."""
    text = "\n".join([cesn("--help").out, *(page.read_text() for page in PAGES)])
    found = re.findall(
        r"(?m)(?:^ *|`)cesn ((?:-m )?task=[^`\n]*?)(?:`|  |$)", text.replace("\\\n", "")
    )
    commands = {item for item in found if not re.search("input=|matrix=|plugin=|…", item)}
    assert len(commands) > 15
    for command in sorted(commands):
        assert cesn_runner.run(*shlex.split(command), "--cfg").status == 0


@parametrize_pages
def test_a_pages_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(
        r'(?:\]\(|src=")(?!http)([\w./-]*)#?([\w-]*)[)"]', page.read_text()
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, path


@parametrize_pages
def test_a_pages_generated_tables_match_the_code(page):
    text = page.read_text()
    assert text == update_tables(text), "run python -m scripts.update_manual"


def test_update_tables_replaces_only_the_marked_table():
    marker = "<!-- parameters NVAR: stride ridge -->\n"
    remainder = "\n| unmarked |\n"
    header, _, stride, ridge, *others = (
        update_tables(f"{marker}| stale |\n{remainder}").removeprefix(marker).splitlines()
    )
    assert header == "| parameter | default | meaning |"
    assert stride == "| `stride` | 1 | The number of samples between consecutive lags |"
    assert ridge.startswith("| `ridge` | 1e-6 | β")
    assert others == remainder.splitlines()


def test_update_tables_rejects_an_undescribed_parameter():
    with pytest.raises(ValueError, match="nodes"):
        update_tables("<!-- parameters NVAR: nodes -->\n")
