"""The example's RMSNorm as an operator of PyTorch's, and in a transformer."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

NORMS, MODES = ("pytorch", "tensors", "addresses"), ("eager", "default", "reduce-overhead")


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_the_operator_passes_opcheck_and_agrees_with_pytorch(torch, dtype):
    from examples.pytorch_rmsnorm import forward, rms_norm

    options = {"device": "cuda", "dtype": getattr(torch, dtype), "requires_grad": True}
    x, weight = torch.randn(300, 5, 3, **options).permute(2, 1, 0), torch.randn(300, **options)
    assert set(
        torch.library.opcheck(forward, (x.detach().requires_grad_(), weight, 1e-6)).values()
    ) == {"SUCCESS"}
    exact = torch.nn.functional.rms_norm(x.float(), (300,), weight.float(), 1e-6).to(x.dtype)
    dy = torch.randn_like(exact)
    results = [(y, *torch.autograd.grad(y, (x, weight), dy)) for y in (rms_norm(x, weight), exact)]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1.6e-2)


@pytest.fixture(scope="module")
def runs(torch, tmp_path_factory):
    caches = tmp_path_factory.mktemp("inductor")

    def run(key):
        command = [sys.executable, "-m", "tests.gpu.transformer", *key]
        # Tuning kernels takes memory, so no run may find another's results in the cache.
        variables = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(caches / "-".join(key))}
        result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=400)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    keys = [(norm, mode) for norm in NORMS for mode in MODES]
    with ThreadPoolExecutor(len(keys)) as pool:
        return {key: pool.submit(run, key) for key in keys}


def test_a_transformer_learns_the_same_in_the_same_memory(runs):
    for mode in MODES:
        plain, ours, addresses = (runs[norm, mode].result() for norm in NORMS)
        gap = max(abs(a / b - 1) for a, b in zip(ours["losses"], plain["losses"], strict=True))
        peaks = {it: (ours[it] >> 20, addresses[it] >> 20) for it in ("allocated", "reserved")}
        print(f"{mode}: {ours['losses'][0]:.3f} to {ours['losses'][-1]:.3f}, {gap=:.1e}, {peaks}")
        assert ours["losses"][-1] < 0.9 * ours["losses"][0]
        assert gap < 2**-8  # one step of bfloat16
        assert all(tensors <= 1.01 * raw for tensors, raw in peaks.values())
        assert not ours["skipped_graphs"]
