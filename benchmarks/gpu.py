"""EM on the GPU with the data on the card, beside a plain PyTorch EM where PyTorch is installed."""

import argparse
from functools import partial
from importlib.util import find_spec

import numpy as np
from contenders import unit_covariances
from mixtures import best_seconds, overlapping, print_table

from gmmspec import GMM, Frames
from gmmspec.backends.cuda.driver import open_gpu
from gmmspec.mixture.parameters import flops_per_frame

ROWS = [("diag", 128, 32, 1_000_000), ("diag", 512, 39, 4_000_000), ("full", 16, 19, 4_000_000)]
ITERATIONS = 20


def ours(covariance, means, frames):
    weights = np.full(len(means), 1 / len(means))
    gmm = GMM.from_parameters(
        weights, means, unit_covariances(covariance, *means.shape), covariance, backend="cuda"
    )
    return gmm.train(frames, ITERATIONS).history[-1]


def plain_torch(covariance, means, x):
    import torch

    spread = torch.as_tensor(unit_covariances(covariance, *means.shape), device=x.device)
    means, eye = torch.as_tensor(means, device=x.device), torch.eye(x.shape[1], device=x.device)
    weights = torch.full((len(means),), 1 / len(means), device=x.device)
    for _ in range(ITERATIONS):
        if covariance == "diag":
            constants = (means**2 / spread + spread.log()).sum(1)
            distances = (x * x) @ (1 / spread).T - 2 * x @ (means / spread).T + constants
        else:
            lower = torch.linalg.cholesky(spread)
            white = (x - means[:, None]) @ torch.linalg.inv(lower).mT
            distances = white.square().sum(2).T + 2 * lower.diagonal(dim1=1, dim2=2).log().sum(1)
        scores = weights.log() - (distances + x.shape[1] * np.log(2 * np.pi)) / 2
        likelihoods = scores.logsumexp(1, keepdim=True)
        responsibilities = (scores - likelihoods).exp()
        counts = responsibilities.sum(0)
        weights, means = counts / len(x), responsibilities.T @ x / counts[:, None]
        if covariance == "diag":
            spread = responsibilities.T @ (x * x) / counts[:, None] - means**2 + 1e-6
        else:
            offsets = x - means[:, None]
            spread = (offsets * responsibilities.T[:, :, None]).mT @ offsets / counts[
                :, None, None
            ] + 1e-6 * eye
    return likelihoods.mean().item()


def roofline():
    """Peak float32 flops and memory bytes per second, from the device's clocks."""
    gpu = open_gpu()
    clock, memory_clock, bus = map(
        gpu.attribute, ("CLOCK_RATE", "MEMORY_CLOCK_RATE", "GLOBAL_MEMORY_BUS_WIDTH")
    )
    lanes = 64 if gpu.compute_capability in ((6, 0), (7, 0), (7, 2), (7, 5), (8, 0)) else 128
    return 2 * lanes * gpu.multiprocessors * clock * 1e3, 2 * memory_clock * 1e3 * bus / 8


def torch_device(is_rehearsal):
    """Where PyTorch runs, or None if it cannot."""
    if not find_spec("torch"):
        return None
    import torch

    return "cpu" if is_rehearsal else "cuda" if torch.cuda.is_available() else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on little data, for the emulator")
    is_rehearsal = parser.parse_args().rehearse
    print(open_gpu().name)
    (peak_flops, peak_bytes), device, lines = roofline(), torch_device(is_rehearsal), []
    for covariance, *shape in [(form, 2, d, 300) for form, _, d, _ in ROWS] if is_rehearsal else ROWS:
        means, data = overlapping(*shape)
        job = partial(ours, covariance, means, Frames(data))
        likelihood, (seconds,), gain = job(), best_seconds(job), "-"
        if device:
            import torch

            rival = partial(plain_torch, covariance, means, torch.as_tensor(data, device=device))
            np.testing.assert_allclose(likelihood, rival(), rtol=1e-4)
            gain = f"{best_seconds(rival)[0] / seconds:.1f}"
            torch.cuda.empty_cache()
        least = max(
            flops_per_frame(covariance, *shape[:2]) * len(data) / peak_flops, data.nbytes / peak_bytes
        )
        lines.append(
            [str((covariance, *shape)), f"{seconds * 1e3:.1f}", f"{ITERATIONS * least / seconds:.0%}", gain]
        )
    print_table(
        ["covariance, M, D, N", f"ms for {ITERATIONS} iterations", "share of roofline", "x PyTorch"], lines
    )


if __name__ == "__main__":
    main()
