"""The fused, the staged and the truncated CUDA template: laying out a mixture for each, and launching its functions."""

from functools import cache
from itertools import pairwise

import numpy as np

from gmmspec.backends.cuda.driver import Gpu
from gmmspec.backends.cuda.workspace import workspace_of
from gmmspec.jit.render import Context
from gmmspec.kernel import Launch
from gmmspec.mixture.kernels.cuda_frames import Batch
from gmmspec.mixture.parameters import Form, Mixture
from gmmspec.types import Array

MOST_BLOCKS = 65_535  # Along y and z.
_OWN_FRAMES = 2
_GROUP_BYTES = 64
_WARP = 32


def _blocks(count: int, size: int) -> int:
    return -(-count // size)


@cache
def feature_pairs(form: Form, dimensions: int) -> Array:
    """The entries of [x, 1] whose products are the features, (F, 2), row by row of the upper triangle."""
    if form == "diag":
        pairs = [(i, j) for i in range(dimensions) for j in (i, dimensions)] + [(dimensions, dimensions)]
        return np.array(pairs, np.int32)
    return np.column_stack(np.triu_indices(dimensions + 1)).astype(np.int32)


def staged_context(form: Form, context: Context) -> Context:
    """Block sizes and slices are given at launch, so the staged variants of one precision share one build."""
    shared = {name: context[name] for name in ("dimensions", "stored", "real")}
    return {"form": form, "moment": "double" if context.get("mixed") else context["real"], **shared}


def fused_context(form: Form, context: Context) -> Context:
    """With a thread's register blocks: its own frames by a group of components, and its own features by that group."""
    features, threads = len(feature_pairs(form, context["dimensions"])), int(context["block_size"])
    return {
        **staged_context(form, context),
        "threads": threads,
        "own_frames": _OWN_FRAMES,
        "own_features": min(max(2, _blocks(features, threads)), 4),
        "group": _GROUP_BYTES // (4 if context["real"] == "float" else 8),
    }


class _Pass:
    """One mixture's parameters on the device. `expect` runs the E pass on a batch, and `add` the M pass after it."""

    pairs: Array  # The features, in the order of the columns of the sums.
    rows: int  # Of the sums: the components and any padding.
    bytes_per_frame: int

    def __init__(self, gpu: Gpu, launch: Launch) -> None:
        self._gpu, self._memory = gpu, workspace_of(gpu)
        self._module, self._context, self._variant = launch.program, launch.program.context, launch.variant
        self._real, self._dimensions = launch.values["real"], launch.values["dimensions"]

    def _launch(self, name: str, grid: tuple[int, ...], shared: int, *arguments: int) -> None:
        self._gpu.function(self._module, name)(grid, self._variant.block_size, shared, *arguments)

    def _put(self, name: str, values: Array) -> int:
        # An overflow shows in the results, and the pass is then run again in float64.
        with np.errstate(over="ignore"):
            return self._memory.put(name, values.astype(self._real, order="C"))


class FusedPass(_Pass):
    def prepare(self, mixture: Mixture, starts: Array, anchors: Array) -> None:
        group, dimensions = self._context["group"], self._dimensions
        self.pairs = feature_pairs(mixture.form, dimensions)
        coefficients = self._coefficients(mixture, anchors[0])
        group_starts = np.cumsum([0, *(_blocks(end - first, group) for first, end in pairwise(starts))])
        self.rows = int(group_starts[-1]) * group
        padded = np.zeros((self.rows, len(self.pairs)))
        padded[:, -1] = -np.inf
        shifts = np.repeat(group_starts[:-1] * group - starts[:-1], np.diff(starts))
        padded[np.arange(len(coefficients)) + shifts] = coefficients
        grouped = padded.reshape(-1, group, len(self.pairs)).transpose(0, 2, 1)
        self._model = (self._put("origin", anchors[0]), self._put("coefficients", grouped))
        self._mixtures = (len(starts) - 1, self._memory.put("starts", group_starts))
        self._tile = _OWN_FRAMES * self._variant.block_size
        self._tile_bytes = self._tile * ((dimensions + 1) | 1) * self._real.itemsize
        self.bytes_per_frame = 0

    def _coefficients(self, mixture: Mixture, origin: Array) -> Array:
        offsets, (i, j) = mixture.means - origin, self.pairs.T
        quadratic, linear = j < self._dimensions, (j == self._dimensions) & (i < j)
        result = np.empty((len(offsets), len(self.pairs)))
        if mixture.form == "diag":
            result[:, quadratic], result[:, linear] = -(mixture.roots**2) / 2, mixture.roots**2 * offsets
        else:
            precisions = mixture.roots @ mixture.roots.transpose(0, 2, 1)
            result[:, quadratic] = (
                precisions[:, i[quadratic], j[quadratic]] * np.where(i == j, -0.5, -1)[quadratic]
            )
            result[:, linear] = np.matvec(precisions, offsets)
        result[:, -1] = mixture.log_peaks - np.vecdot(result[:, linear], offsets) / 2
        return result

    def expect(self, batch: Batch, log_likelihoods: int, labels: int, total: int) -> None:
        arguments = (*batch, *self._model, *self._mixtures, log_likelihoods, labels, total)
        self._launch("likelihoods", (_blocks(batch.frames, self._tile), 1), self._tile_bytes, *arguments)

    def add(self, batch: Batch, pairs: int, log_likelihoods: int, sums: int) -> None:
        groups = self.rows // self._context["group"]
        parts = _blocks(len(self.pairs), self._context["own_features"] * self._variant.block_size)
        # Enough blocks to fill the device several times over, so that the last ones leave little idle.
        slices = min(
            _blocks(batch.frames, self._tile), _blocks(16 * self._gpu.multiprocessors, groups * parts)
        )
        shared = self._tile * (_GROUP_BYTES + 16) + self._tile_bytes
        self._launch(
            "accumulate", (groups, slices, parts), shared, *batch, *self._model, pairs, log_likelihoods, sums
        )


class StagedPass(_Pass):
    def prepare(self, mixture: Mixture, starts: Array, anchors: Array) -> None:
        pairs = feature_pairs(mixture.form, self._dimensions)
        self.pairs = pairs[np.argsort(pairs[:, 1] == self._dimensions, kind="stable")]
        self.rows = len(mixture.weights)
        pivots = mixture.means.astype(self._real)
        columns = mixture.roots if mixture.form == "diag" else mixture.roots.transpose(0, 2, 1)
        lost = pivots - mixture.means
        biases = columns * lost if mixture.form == "diag" else np.matvec(columns, lost)
        named = {"peaks": mixture.log_peaks, "pivots": pivots, "roots": columns, "biases": biases}
        self._model = [self._put(name, values) for name, values in named.items()]
        self._anchors = self._put("anchors", anchors)
        self._mixtures = (len(starts) - 1, self._memory.put("starts", starts))
        self.bytes_per_frame = self.rows * self._real.itemsize

    def expect(self, batch: Batch, log_likelihoods: int, labels: int, total: int) -> None:
        self.responsibilities = self._memory.reserve("responsibilities", self.bytes_per_frame * batch.frames)
        blocks = _blocks(batch.frames, self._variant.block_size)
        self._launch("log_densities", (self.rows, blocks), 0, *batch, *self._model, self.responsibilities)
        arguments = (*batch, self.responsibilities, *self._mixtures, log_likelihoods, labels, total)
        self._launch("normalise", (blocks, 1), 0, *arguments)

    def add(self, batch: Batch, pairs: int, log_likelihoods: int, sums: int) -> None:
        arguments = (*batch, self.rows, self.responsibilities, self._anchors, pairs, sums)
        cells = len(self.pairs) - self._dimensions - 1
        grids = {
            "v1": (self.rows, min(cells, MOST_BLOCKS)),
            "v2a": (self.rows, 1),
            "v2b": (self.rows, min(self._variant.slices, _blocks(batch.frames, 8))),
            "v3": (cells, 1),
        }
        self._launch("first_moments", (self.rows, self._dimensions + 1), 0, *arguments)
        self._launch(self._variant.moments, grids[self._variant.moments], 0, *arguments)


class TruncatedPass(StagedPass):
    """It lays the mixture out as the staged template does, but has a row of scores for each place in a list."""

    def prepare_lists(self, neighbours: Array) -> None:
        self._width, self._neighbours = neighbours.shape[1], self._memory.put("neighbours", neighbours)
        self.bytes_per_frame = self._width * self._real.itemsize + 8  # With an old and a new label.

    def run(self, batch: Batch, labels: Array, pairs: int, sums: int, total: int) -> Array:
        """Both passes on a batch. Returns its new labels."""
        lists = (self._width, self._neighbours, self._memory.put("old labels", labels))
        new_labels = self._memory.reserve("labels", labels.nbytes)
        scores = self._memory.reserve("responsibilities", self._width * self._real.itemsize * batch.frames)
        blocks = _blocks(batch.frames, self._variant.block_size)
        self._launch("log_densities", (self._width, blocks), 0, *batch, *self._model, *lists, scores)
        self._launch("normalise", (blocks, 1), 0, *batch, *lists, scores, new_labels, total)
        blocks = _blocks(_WARP * batch.frames, self._variant.block_size)
        self._launch("moments", (blocks, 1), 0, *batch, *lists, scores, self._anchors, pairs, sums)
        return self._gpu.download(new_labels, labels.shape, labels.dtype)
