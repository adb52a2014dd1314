"""The sentences of a section, from the Jinja template beside the module that assembles it."""

import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template

from cotaxa.analyses import references, wording

_BREAK = "\N{PARAGRAPH SEPARATOR}"


class Prose:
    """A template of plain text, with a macro for each passage.

    A blank line in a macro ends a paragraph. All other white space, and that around a printed
    value, carries no meaning. Values are printed as they are: never evaluated, and not escaped.

    Parameters
    ----------
    module : str
        The `__file__` of a module. Its template has the same name, with the suffix `.jinja`.
    **facts
        What every macro sees, besides `references` and the filters in `wording.FILTERS`.
    """

    def __init__(self, module: str, /, **facts: object) -> None:
        self._macros = _template(Path(module).with_suffix(".jinja")).make_module(facts)

    def __call__(self, macro: str, /, *arguments: object, **named: object) -> str:
        """A passage, on one line."""
        return " ".join(self.paragraphs(macro, *arguments, **named))

    def paragraphs(self, macro: str, /, *arguments: object, **named: object) -> list[str]:
        """A passage's paragraphs, without those that came out empty."""
        passage = getattr(self._macros, macro)(*arguments, **named)
        return list(filter(None, map(_one_line, passage.split(_BREAK))))


def _one_line(value: object) -> str:
    return " ".join(str(value).split())


@cache
def _template(path: Path) -> Template:
    environment = Environment(undefined=StrictUndefined, finalize=_one_line)
    environment.filters.update(wording.FILTERS)
    source = re.sub(r"\n\s*\n", _BREAK, path.read_text("utf-8"))
    return environment.from_string(source, globals={"references": references})
