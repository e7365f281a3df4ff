#!/usr/bin/env bash
# On a machine with a GPU and no network: run the CUDA tests, compute-sanitizer, the tuner and the
# benchmark, and write the results to a folder. The limits of the steps add up to under 8 minutes.
# Usage: benchmarks/check_gpu.sh WHEELS_FOLDER RESULTS_FOLDER     (docs/cuda.md says how to gather the wheels)
set -uo pipefail
wheels=$(realpath "$1") && mkdir -p "$2" && results=$(realpath "$2") || exit 2
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PYTHONUNBUFFERED=1 GMMSPEC_TEST_GPU=1 GMMSPEC_CACHE_DIR=$work/cache GMMSPEC_TEST_CACHE=$work/cache
unset GMMSPEC_DB
failed=0
step() { # name, seconds, command...
    timeout "$2" "${@:3}" >"$results/$1.txt" 2>&1
    status=$?
    echo "$1: exit $status" | tee -a "$results/summary.txt"
    tail -n 15 "$results/$1.txt"
    [ $status = 0 ] || failed=1
    return $status
}

# The new environment also sees the packages at hand, such as PyTorch, so only missing wheels are needed.
python3 -m venv "$work/env" || exit 2
site() { "$1" -c "import sysconfig; print(sysconfig.get_path('purelib'))"; }
site python3 >"$(site "$work/env/bin/python")/at_hand.pth"
PATH=$work/env/bin:$PATH
install=(python -m pip install --no-index --find-links "$wheels")
step install 50 "${install[@]}" -r benchmarks/gpu-requirements.txt || exit 1
step install 15 "${install[@]}" --no-deps -e . || exit 1

# Those of these that take the `gpu` fixture now run on the card.
tests=(tests/test_gmmspec/mixture/kernels/test_cuda.py tests/test_gmmspec/test_catalogue.py
    tests/test_gmmspec/kernel/test_kernel.py tests/test_diarizer/arrays/test_kernels.py)
step tests 90 python -m pytest -q -n 6 "${tests[@]}" -k "cuda or on_the_gpu"
for tool in memcheck racecheck; do
    step $tool 50 compute-sanitizer --tool $tool --error-exitcode 1 \
        python -m pytest -q "${tests[@]}" -k "every_variant_matches or on_the_gpu or more_features or subsets"
done
tune() {
    for shape in "diag 5 19 10000" "diag 128 32 1000000" "diag 512 39 4000000" "full 16 19 4000000"; do
        set -- $shape
        gmmspec autotune --backend cuda --covariance "$1" -M "$2" -D "$3" -N "$4" || return
    done
    gmmspec autotune --backend cuda --kernel truncated_diag &&
        gmmspec autotune --backend cuda --kernel spectra && gmmspec autotune --backend cuda --kernel demixing
}
export -f tune
step autotune 130 bash -c tune
gmmspec db export "$results/timings.json"
step benchmark 70 python benchmarks/gpu.py
exit $failed
