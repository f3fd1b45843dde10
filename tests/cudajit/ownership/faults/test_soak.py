"""The soak of tests/gpu, on the fake driver. It matters most on Python without the GIL."""

import json

OPERATIONS = 100_000


def test_soak(run_on_fake):
    result = run_on_fake(f"""
        import signal
        from tests.gpu import soak
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # as in a background job
        fake.configure(recording=False)
        fake.set_parameters(8, 8)
        soak.Worker.kernels_run = False
        soak.main({OPERATIONS})
        assert (fault := fake.take_fault()) is None, fault
    """)
    assert (result.returncode, result.stderr) == (0, "")
    report = json.loads(result.stdout)
    assert sum(report["operations"].values()) >= OPERATIONS
    assert report["operations"]["close_under_others"] >= 20
    assert report["interrupts"]["arrived"] == report["interrupts"]["sent"] >= 100
    left = report["after"]
    assert [left[kind] for kind in ("streams", "buffers", "bytes", "events", "graphs")] == [0] * 5
