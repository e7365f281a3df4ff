"""Arguments that C would misread never reach it, and a declaration that makes no sense is refused at once."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import clusters

from gmmspec import GMM, Constant, In, InOut, Out, Scalar, Scratch, Size, Template, Variant, declared_kernels
from gmmspec.kernel.signature import Signature

SIGNATURE = Signature(
    "test",
    [
        Size("N"),
        Constant("D"),
        In("points", "real", "N", "D"),
        In("pairs", "int32", "N", 2, optional=True),
        InOut("totals", "real", "D"),
        Scalar("rate"),
        Size("bins"),
        Size("half", lambda sizes: sizes["N"] // 2 - 1),
        Scratch("work", "complex64", "half"),
        Out("counts", "int64", "bins"),
    ],
)
POINTS = np.ones((6, 3), np.float32)
GOOD = {
    "points": POINTS,
    "pairs": np.ones((6, 2), np.int32),
    "totals": POINTS[0].copy(),
    "rate": 1,
    "bins": 4,
}


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def test_sizes_types_and_the_c_parameters_follow_from_the_arguments():
    values = SIGNATURE.bind(list((GOOD | {"points": read_only(POINTS), "pairs": None}).values()))
    assert [values[name] for name in ("N", "D", "half", "bins", "real")] == [6, 3, 2, 4, np.float32]
    assert type(values["rate"]) is float
    assert SIGNATURE.context(SIGNATURE.specialization(values)) == {"D": 3, "real": "float"}
    in_c = SIGNATURE.in_c(SIGNATURE.specialization(values))
    assert re.sub(r"/\* (\w+) \*/", r"\1", in_c).replace("* ", "*") == (
        "int64_t N, const float *points, const int32_t *pairs, float *totals, double rate, "
        "int64_t bins, int64_t half, float *work, int64_t *counts"
    )


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"points": POINTS.tolist()}, TypeError, "points must be a NumPy array, not list"),
        ({"points": None}, TypeError, "points must be a NumPy array"),
        (
            {"points": np.ma.masked_equal(POINTS, 1)},
            TypeError,
            "points must be a NumPy array, not MaskedArray",
        ),
        ({"points": POINTS.astype(int)}, TypeError, "points must be float32 or float64, not int64"),
        ({"points": POINTS.astype(">f4")}, TypeError, "points must be float32 or float64, not >f4"),
        ({"points": POINTS.astype(float)}, TypeError, "totals must be float64, not float32"),
        ({"pairs": np.ones((6, 2), np.int64)}, TypeError, "pairs must be int32, not int64"),
        ({"points": POINTS[0]}, ValueError, r"points must have shape \(N, D\), not \(3,\)"),
        ({"pairs": np.ones((5, 2), np.int32)}, ValueError, r"pairs must have shape \(N=6, 2\), not \(5, 2\)"),
        ({"pairs": np.ones((6, 3), np.int32)}, ValueError, "pairs must have shape"),
        ({"points": np.asfortranarray(POINTS)}, ValueError, "points must be C-contiguous"),
        ({"totals": POINTS[::2, 0]}, ValueError, "totals must be C-contiguous"),
        ({"totals": np.frombuffer(bytearray(13), "f", offset=1)}, ValueError, "aligned"),
        ({"totals": read_only(POINTS[0])}, ValueError, "totals is read-only"),
        ({"rate": "1"}, TypeError, "rate must be a number, not str"),
        ({"bins": 4.0}, TypeError, "bins must be a whole number"),
        ({"bins": -1}, ValueError, "bins must not be negative"),
        ({"bins": 2**64}, ValueError, "bins does not fit"),
        ({"points": POINTS[:1], "pairs": None}, ValueError, "half must not be negative"),
        ({"more": 1}, TypeError, r"takes \(points, pairs, totals, rate, bins\), but got 6"),
    ],
)
def test_a_wrong_argument_is_named(change, error, cause):
    with pytest.raises(error, match=cause) as caught:
        SIGNATURE.bind(list((GOOD | change).values()))
    assert "the test kernel" in str(caught.value)


@given(st.data(), st.sampled_from(sorted(declared_kernels())), st.sampled_from(["openmp", "numpy"]))
def test_no_kernel_of_ours_takes_an_array_of_another_type_or_layout(data, name, backend):
    kernel = declared_kernels()[name]
    arguments = list(kernel.example(kernel.problem(3, 5, 60)))
    arrays = [index for index, each in enumerate(arguments) if isinstance(each, np.ndarray)]
    index = data.draw(st.sampled_from(arrays or [0]))
    spoil = data.draw(
        st.sampled_from(
            [lambda a: a.real.astype(np.float16), lambda a: a.repeat(2, -1)[..., ::2], lambda a: a[None]]
        )
    )
    arguments[index] = spoil(arguments[index]) if arrays else arguments[index].to_numpy()
    with pytest.raises((TypeError, ValueError), match=kernel.signature.arguments[index].name):
        kernel(*arguments, backend=backend)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda declare: In("x", "float16", "N"), "the type of x must be"),
        (lambda declare: In("x", "float32", ("N", "D")), "each axis of x on its own"),
        (lambda declare: In("x; y", "float32"), "must be an identifier"),
        (lambda declare: Variant("v", size="0; system(0)"), "only numbers and identifiers"),
        (lambda declare: declare(shapes=(4, 1, 1000)), "a list of .M, D, N."),
        (lambda declare: Variant("two words"), "a short word"),
        (lambda declare: declare("none", "none"), "two openmp variants named none"),
        (
            lambda declare: declare(signature=[In("x", "real", "N"), Out("x", "real", "N")]),
            "name x is already taken",
        ),
        (
            lambda declare: declare(signature=[In("x", "real", "N"), Size("threads")]),
            "threads is already taken",
        ),
        (
            lambda declare: declare(signature=[In("x", "real", "N"), Out("y", "real", "K")]),
            "nothing gives the size K",
        ),
        (
            lambda declare: declare(signature=[In("x", "real", "rows")]),
            r"which of its sizes \(rows\) are M, D and N",
        ),
        (lambda declare: declare(key=("M", "D", "N*K")), "a key that says"),
        (lambda declare: Template("metal", __file__), "must be one of cuda, openmp"),
        (lambda declare: Template("cuda", __file__), "needs a grid"),
        (lambda declare: declare(templates=[Template("openmp", __file__, [Variant("v", D=3)])]), "sets D"),
    ],
)
def test_a_senseless_declaration_is_refused(declare, make, cause):
    with pytest.raises(ValueError, match=cause):
        make(declare)


def test_a_missing_template_is_named_when_it_is_declared(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.c\.j2"):
        Template("openmp", tmp_path / "absent.c.j2")


def test_inputs_that_a_transport_left_unaligned_still_work():
    def unaligned(value):
        buffers = []
        pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        return pickle.loads(pickled, buffers=[memoryview(b"." + bytes(each))[1:] for each in buffers])

    values = SIGNATURE.bind(list((GOOD | {"points": unaligned(POINTS)}).values()))
    assert not unaligned(POINTS).flags.aligned
    assert values["points"].flags.aligned
    frames = clusters(3, 11, 300)[0]
    gmm = GMM(3, 11, "full").train(frames, 2)
    np.testing.assert_array_equal(unaligned(gmm).score(unaligned(frames)), gmm.score(frames))
    np.testing.assert_array_equal(unaligned(gmm).train(frames, 1).means, gmm.train(frames, 1).means)
