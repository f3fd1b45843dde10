"""``stream.capture(update=graph)``."""

import numpy as np
import pytest

import cudajit


@pytest.fixture
def stream(fake):
    return cudajit.Stream()


def captured_fill(stream, target, value, graph=None):
    with stream.capture(update=graph) as result:
        target.fill(value, stream)
    return result


def test_a_graph_takes_new_arguments_in_place(stream):
    x, y = cudajit.zeros(2, "int32"), cudajit.zeros(2, "int32")
    graph = captured_fill(stream, x, 1)
    handle, template = graph.handle, graph.template
    assert captured_fill(stream, y, 2, graph) is graph
    graph.launch(stream)
    assert (x.to_numpy().tolist(), y.to_numpy().tolist()) == ([0, 0], [2, 2])
    assert (graph.handle, cudajit.stats().graphs) == (handle, 1)
    assert graph.template != template


def test_each_launch_keeps_the_operands_that_it_was_queued_with(fake, stream):
    with fake.lazy():
        graph = captured_fill(stream, cudajit.empty(4), 1)
        graph.launch(stream)
        for _ in range(2):
            captured_fill(stream, cudajit.empty(4), 2, graph)
        waits = fake.waits()
        graph.launch(stream)
        graph.close()
        assert (fake.waits(), cudajit.stats().buffers) == (waits, 2)  # the second never ran
        stream.synchronize()
        assert [fake.live(kind) for kind in ("allocations", "templates", "graphs")] == [0, 0, 0]


def test_a_loop_of_updates_holds_little_without_a_synchronize(fake, stream):
    fake.configure(recording=False)
    graph = captured_fill(stream, cudajit.empty(4), 1)
    for _ in range(200):
        captured_fill(stream, cudajit.empty(4), 1, graph).launch(stream)
    assert fake.live("allocations") < 6
    assert fake.live("templates") == 1


def test_an_export_follows_a_launch_from_before_the_update(fake, stream):
    x = cudajit.pinned(2, "int32").fill(0)
    graph = captured_fill(stream, x, 7)
    with fake.lazy():
        graph.launch(stream)
        captured_fill(stream, cudajit.empty(2, "int32"), 8, graph)
        assert np.from_dlpack(x).tolist() == [7, 7]


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        (lambda x, stream: x.fill(2, stream).fill(3, stream), "other steps"),
        (lambda x, stream: x[:1].copy_from(x[1:], stream), "another kind"),
    ],
)
def test_other_work_is_refused_and_the_graph_stays_as_it_was(fake, stream, work, reason):
    x = cudajit.zeros(2, "int32")
    graph = captured_fill(stream, x, 1)
    with pytest.raises(cudajit.CudaError, match=f"as it was: .*{reason}.*without update="):  # noqa: SIM117
        with stream.capture(update=graph):
            work(cudajit.empty(2, "int32"), stream)
    graph.launch(stream)
    assert x.to_numpy(stream).tolist() == [1, 1]
    assert (cudajit.stats().buffers, fake.live("templates")) == (1, 1)


def test_the_checks_stay_on_and_a_block_that_raises_changes_nothing(stream, saxpy):
    launch, x = saxpy[0][1, 1, stream], cudajit.empty(4, "float32")
    with stream.capture() as graph:
        launch(2.0, x, x, 4)
    template = graph.template
    with pytest.raises(TypeError, match="array of float32"), stream.capture(update=graph):
        launch(2.0, x.view("int32"), x, 4)
    assert (graph.template, stream.is_capturing) == (template, False)


def test_only_an_open_graph_of_the_same_context_can_be_updated(stream):
    graph = captured_fill(stream, x := cudajit.empty(4), 1)
    with pytest.raises(TypeError, match="update takes a Graph, not CUgraphExec"):
        stream.capture(update=graph.handle)
    with cudajit.Context.primary(1), pytest.raises(ValueError, match="another context"):
        cudajit.Stream().capture(update=graph)
    with pytest.raises(cudajit.ClosedError), stream.capture(update=graph):
        x.fill(2, stream)
        graph.close()
    with pytest.raises(cudajit.ClosedError):
        stream.capture(update=graph)
    assert not stream.is_capturing
