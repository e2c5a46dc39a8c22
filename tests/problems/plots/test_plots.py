"""The pictures show the data that they were given, on the axes that they were given."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from proxfuse import chain_graph, solve
from proxfuse.problems import convex_clustering_problem, plots
from proxfuse.problems.models.partition import Region
from proxfuse.problems.pipeline.fusion import FusionPath
from proxfuse.problems.plots.style import colours

RNG = np.random.default_rng(0)


@pytest.fixture
def ax():
    return Figure(dpi=30).add_subplot()


def axis_lines(n_features, scale=1.0):
    """Two subspaces, each a coordinate axis, and samples on them."""
    labels = np.arange(20) % 2
    X = scale * np.eye(n_features)[labels] * RNG.normal(size=(20, 1))
    bases = [np.eye(n_features)[:, [axis]] for axis in (0, 1)]
    return SimpleNamespace(bases_=bases, offsets_=np.zeros((2, n_features)), labels_=labels), X


def test_a_line_spans_its_samples(ax):
    model, X = axis_lines(2)
    assert plots.plot_subspaces(model, pd.DataFrame(X, columns=["$a$", "b"]), ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[X[:, 0].min(), 0], [X[:, 0].max(), 0]])
    points = ax.collections[0]
    on_second = points.get_offsets()[:, 0] == 0
    np.testing.assert_allclose(points.get_facecolors()[:, :3], colours(1 * on_second)[:, :3])
    assert ax.get_xlabel() == r"\$a\$"


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize("projection", [None, "3d"])
def test_a_projection_keeps_the_lengths_of_lines_in_a_plane(projection, scale):
    model, X = axis_lines(7, scale)
    ax = plots.plot_subspaces(model, X, ax=Figure(dpi=30).add_subplot(projection=projection))
    ends = ax.lines[1].get_data_3d() if projection else ax.lines[1].get_data()
    assert np.linalg.norm(np.diff(ends)) / scale == pytest.approx(np.ptp(X[:, 1]) / scale)
    ax.figure.draw_without_rendering()


def test_separation_compares_own_and_other_distances(ax):
    model = SimpleNamespace(transform=lambda X: X, predict=lambda X: X.argmin(axis=1))
    plots.plot_separation(model, np.array([[1.0, 5, 3], [4, 2, 9]]), ax=ax)
    assert sorted(ax.collections[0].get_offsets().tolist()) == [[1, 3], [2, 4]]


def test_the_partition_of_collinear_features_is_drawn_along_the_boundary_normal(ax):
    position = RNG.normal(size=300)
    X = np.column_stack([position, position + RNG.normal(0, 0.01, 300), RNG.normal(size=300)])
    normal = np.array([[1.0, -1, 0]])
    regions = [Region(normal, np.zeros(1)), Region(-normal, np.zeros(1))]
    model = SimpleNamespace(regions_=regions, regressor_names_=["p", "q", "u"])
    plots.plot_partition(model, X, ax=ax)
    assert ax.get_xlabel().split() == ["p", "−", "q"]
    left, right = ax.get_xlim()
    spans = [(patch.xy[:, 0].min(), patch.xy[:, 0].max()) for patch in ax.patches]
    np.testing.assert_allclose(spans, [(left, 0), (0, right)], atol=1e-12)


def test_a_long_signal_keeps_its_spike_and_a_diverged_run_keeps_the_scale(ax):
    measured = np.zeros(100_001)
    measured[54_321] = 7
    simulated = np.where(np.arange(len(measured)) < 90_000, 0, 1e200)
    plots.plot_simulation(measured, simulated, np.zeros(len(measured), int), ax=ax)
    drawn = ax.lines[0].get_xydata()
    assert len(drawn) < 5000
    assert [54_321, 7] in drawn.tolist()
    assert ax.get_ylim()[1] < 8


def test_residuals_are_measured_minus_simulated(ax):
    plots.plot_residuals([1, 2, 4], [1, 1, 1], ax=ax)
    assert list(ax.lines[-1].get_ydata()) == [0, 1, 3]


def test_segments_change_colour_at_the_breakpoints(ax):
    plots.plot_segments([0, 0, 0, 5, 5], [3], ax=ax)
    np.testing.assert_allclose(ax.collections[0].get_colors(), colours([0, 0, 1, 1]))


def test_one_small_error_shows_in_a_large_table(ax):
    errors = np.zeros((20_000, 3))
    errors[777, 0], errors[15_000, 2] = -1e-6, 5
    image = plots.plot_corruption(errors, ax=ax).images[0]
    assert (image.to_rgba(image.get_array())[..., :3].min(axis=-1) < 0.9).sum() == 2


def test_the_path_shows_groups_residuals_and_the_chosen_lam(ax):
    path = FusionPath(np.array([0.1, 1]), np.array([9, 2]), np.array([0.0, 3]))
    plots.plot_path(SimpleNamespace(path_=path, lam_=0.5), ax=ax)
    assert (list(ax.lines[0].get_ydata()), ax.lines[1].get_xdata()[0]) == ([9, 2], 0.5)
    assert list(ax.figure.axes[1].lines[0].get_ydata()) == [0, 3]
    with pytest.raises(ValueError, match="no λ path"):
        plots.plot_path(SimpleNamespace(path_=None))


def test_convergence_shows_the_history(ax):
    result = solve(convex_clustering_problem(RNG.normal(size=(30, 2)), chain_graph(30), 1.0))
    curves = {line.get_label(): line for line in plots.plot_convergence(result, ax=ax).lines}
    assert set(curves["estimated error"].get_ydata()) <= set(result.history["error"])


def test_cut_edges_are_grey(ax):
    plots.plot_graph(chain_graph(4), np.arange(8.0).reshape(4, 2), [5, 5, 5, 2], ax=ax)
    edges = ax.collections[0]
    np.testing.assert_allclose(edges.get_colors()[:, :3], colours([-1, 0, 0])[:, :3])
    assert edges.get_segments()[0].tolist() == [[4, 5], [6, 7]]
