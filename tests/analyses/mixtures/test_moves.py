import numpy as np
import pandas as pd

from cotaxa.analyses.mixtures.assignment import membership_table
from cotaxa.analyses.mixtures.figures import draw_moves
from cotaxa.analyses.mixtures.moves import find_moves
from cotaxa.study.design import Design

TYPES = [1, 0, 0, 1, 1, 1, 0]
ASSIGNED = membership_table(np.eye(2)[TYPES], pd.RangeIndex(7))
WEEKS = pd.Series([4, 0, 2, 0, 2, 2, None], name="week")


def test_steps_are_counted_in_order_of_time_and_within_subjects():
    moves = find_moves(ASSIGNED, Design.parse(ASSIGNED, subject=list("aaabbbb"), time=WEEKS))
    assert moves.table["steps"].tolist() == [1, 1, 0, 1]
    assert moves.table["share"].tolist() == [0.5, 0.5, 0, 1]
    assert (moves.lag, moves.staying, moves.by_chance) == ("2 weeks", 2 / 3, 4 / 9)
    assert [text.get_text() for text in draw_moves(moves).figure.axes[0].texts] == list("1101")


def test_there_are_no_moves_without_times_or_second_visits():
    assert find_moves(ASSIGNED, Design.parse(ASSIGNED)) is None
    assert find_moves(ASSIGNED, Design.parse(ASSIGNED, subject=range(7), time=WEEKS)) is None
