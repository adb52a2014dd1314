import pytest
from jinja2 import UndefinedError

from cotaxa.analyses.prose import Prose

TEMPLATE = """
{% macro about(taxa) %}
  {{ name }} has
  {% if taxa %}
    {{ taxa | count("taxon", "taxa") }}.
  {% endif %}

  {% if not taxa %} Nothing. {% endif %}

  The end.
{% endmacro %}
"""


@pytest.fixture
def module(tmp_path):
    (tmp_path / "text.jinja").write_text(TEMPLATE)
    return str(tmp_path / "text.py")


def test_only_a_blank_line_ends_a_paragraph(module):
    prose = Prose(module, name="Gut")
    assert prose.paragraphs("about", 1200) == ["Gut has 1,200 taxa.", "The end."]
    assert prose("about", taxa=1) == "Gut has 1 taxon. The end."


def test_a_users_name_stays_text(module):
    name = "<b>{{ 7 * 7 }}\n\n&\N{PARAGRAPH SEPARATOR}{% x %}"
    first, _ = Prose(module, name=name).paragraphs("about", 2)
    assert first == "<b>{{ 7 * 7 }} & {% x %} has 2 taxa."


def test_a_missing_fact_is_an_error(module):
    with pytest.raises(UndefinedError, match="name"):
        Prose(module)("about", 2)
