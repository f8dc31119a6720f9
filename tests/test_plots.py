import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

import conceptax as cx
from conceptax import plots

plt.switch_backend("agg")
ODD = r"$\notacommand{$"
KB = cx.kb_from_counts([("a", ODD, 3), (f"b {ODD}", ODD, 1), ("a", "y", 2), ("c", "z", 1)])


@pytest.fixture(autouse=True)
def drawn():
    """Every figure must render, which it would not if a term were read as mathematics."""
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO())
    plt.close("all")


def test_concepts_are_drawn_alone_and_in_context():
    result, given = cx.conceptualize([ODD, "y"], KB, "cosine"), plt.subplots()[1]
    assert plots.plot_concepts(result, ax=given) is given
    assert [bar.get_width() for bar in given.patches] == pytest.approx(
        [0.75, 0.25, *result[0].probabilities]
    )


def test_the_matrix_holds_what_explain_says():
    result = cx.conceptualize([ODD, "y", "Y", "unknown", "z"], KB, "cosine")
    matrix = plots.plot_neighbours(result).images[0].get_array()
    assert matrix.shape == (3, 3)
    assert matrix[0, 1] == result.explain(0).inclusion[0] > 0.5


def test_comparisons_are_drawn_from_their_numbers():
    comparison = cx.compare_relatedness({ODD: "learned"}, cx.simulate_documents(count=100))
    points = plots.plot_comparison(comparison).lines[1].get_xdata()
    assert np.asarray(points) == pytest.approx(100 * comparison.gain_over().accuracy[1:].to_numpy())
    own = comparison.predictions[ODD]
    last = plots.plot_reliability({ODD: own}).lines[1].get_xydata()[-1]
    surest = own.confidence >= 14 / 15
    assert last == pytest.approx([own.confidence[surest].mean(), own.correct[surest].mean()])
    assert "<code>" in comparison._repr_html_()


def test_topics_and_documents():
    model = cx.fit_topics([[["cat", "mouse", ODD]] * 3, [["ship", "sea"]] * 3] * 4, 2, sweeps=20)
    assert [bar.get_width() for bar in plots.plot_topics(model).patches] == pytest.approx([60, 40])
    bands = plots.plot_document(
        model, f"A cat {ODD}. Nothing known. A ship at sea. The mouse."
    ).patches
    cat, ship, mouse = (band.get_facecolor() for band in bands)
    assert cat == mouse != ship
