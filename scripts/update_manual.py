"""Generate the manual's tables of parameters and components from the code.

    python -m scripts.update_manual

The table directly below each of these comments is rewritten in place:

``<!-- parameters SOURCE... [: NAME...] -->``
    A row for each entry in the sources' NumPy-style docstrings, with the default in the code.
    A SOURCE is a class or function below `cesn_runner`, such as ``ESN`` or
    ``io.options.ReadOptions``, or a kind of component, such as ``@graph``. The first source that
    describes a parameter supplies the text. An entry marked "optional" gets no default.
``<!-- components KIND [: NAME...] -->``
    A row for each component, with its docstring's first line and its parameters' defaults.

Without a NAME, all parameters or components are listed. ``-NAME`` omits a parameter.
"""

import inspect
import re
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from cesn_runner.registry.components import ComponentSpec, get_components
from cesn_runner.registry.parameters import get_parameter_specs

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))

_BLOCK = re.compile(
    r"^(<!-- (parameters|components) ([^:>]+?)(?::([^>]*?))? -->\n)(?:\|.*\n)*", re.M
)
_SECTION = re.compile(r"^(?:Parameters|Attributes)\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", re.M | re.S)
_ENTRY = re.compile(r"^(\w+(?:, \w+)*)(?: : (.*))?\n((?:    .*\n?)+)", re.M)


@dataclass(frozen=True)
class DocstringEntry:
    """One entry of a docstring's section, which may describe several parameters."""

    names: tuple[str, ...]
    is_optional: bool
    description: str


def update_tables(page_text: str) -> str:
    """Return the text of a page with each marked table generated again."""

    def format_block(match: re.Match[str]) -> str:
        marker, table_kind, sources, selection = match.groups(default="")
        build_rows = build_parameter_rows if table_kind == "parameters" else build_component_rows
        return marker + format_table(build_rows(sources.split(), selection.split()))

    return _BLOCK.sub(format_block, page_text)


def build_parameter_rows(source_names: list[str], selection: list[str]) -> list[list[str]]:
    """Return the header and the rows of a table of parameters."""
    defaults: dict[str, str] = {}
    entries: dict[str, DocstringEntry] = {}
    for source in (item for name in source_names for item in resolve_sources(name)):
        for name, spec in get_parameter_specs(source).items():
            default = format_value(spec.default)
            defaults[name] = default if defaults.get(name, default) == default else "varies"
        for entry in parse_docstring_entries(source):
            for name in entry.names:
                entries.setdefault(name, entry)
    names = [name for name in selection if not name.startswith("-")]
    names = names or [name for name in defaults if f"-{name}" not in selection]
    if undescribed := [name for name in names if name not in entries]:
        raise ValueError(f"no docstring of {source_names} describes the parameters {undescribed}")
    rows = [["parameter", "default", "meaning"]]
    for entry in dict.fromkeys(entries[name] for name in names):
        label = ", ".join(f"`{name}`" for name in entry.names)
        values = dict.fromkeys(defaults.get(name, "") for name in entry.names)
        default = "" if entry.is_optional else ", ".join(filter(None, values))
        rows.append([label, default, entry.description])
    return rows


def build_component_rows(kinds: list[str], selection: list[str]) -> list[list[str]]:
    """Return the header and the rows of a table of the components of one kind."""
    (kind,) = kinds
    components = get_sorted_components(kind)
    rows = [[kind, "description", "parameters"]]
    for name in [name for name in selection if not name.startswith("-")] or components:
        component = components[name]
        rows.append([f"`{name}`", component.summary, format_parameters(component, selection)])
    return rows


def get_sorted_components(kind: str) -> dict[str, ComponentSpec]:
    """Return the built-in components by module, so that the order of imports has no effect."""
    builtin = [component for component in get_components(kind).values() if component.is_builtin]
    builtin.sort(key=lambda component: component.factory.__module__)
    return {component.public_name: component for component in builtin}


def resolve_sources(name: str) -> list[Any]:
    """Return the classes or functions that a SOURCE names."""
    if name.startswith("@"):
        return [component.factory for component in get_sorted_components(name[1:]).values()]
    return [resolve_name(f"cesn_runner.{name}")]


def parse_docstring_entries(source: Any) -> list[DocstringEntry]:
    """Return the described parameters of a function, or of a class and then its bases."""
    entries = []
    for owner in getattr(source, "__mro__", [source]):
        for section in _SECTION.findall(inspect.cleandoc(owner.__doc__ or "")):
            for names, annotation, text in _ENTRY.findall(section):
                description = " ".join(text.replace("``", "`").split()).removesuffix(".")
                is_optional = annotation.endswith("optional")
                entries.append(DocstringEntry(tuple(names.split(", ")), is_optional, description))
    return entries


def format_parameters(component: ComponentSpec, selection: list[str]) -> str:
    """List the parameters of a component's signature, each with its default if it has one."""
    cells = []
    for name, spec in get_parameter_specs(component.factory).items():
        if f"-{name}" not in selection:
            default = format_value(spec.default)
            cells.append(f"`{name}` ({default})" if default else f"`{name}`")
    return ", ".join(cells)


def format_value(value: Any) -> str:
    """Format a default as it is typed on the command line. An empty one gives an empty string."""
    match value:
        case None | "" | ():
            return ""
        case bool():
            return str(value).lower()
        case float():
            return f"{value:g}".replace("e-0", "e-")
        case tuple() | list():
            return f"[{', '.join(map(format_value, value))}]"
    return str(value)


def format_table(rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in rows]
    lines.insert(1, "|---" * len(rows[0]) + "|\n")
    return "".join(lines)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(update_tables(page.read_text()))
