#!/usr/bin/env bash
# On a machine with a GPU and no network: run the CUDA tests, compute-sanitizer, the tuner and the
# benchmark, and write the results to a folder. The limits of the steps add up to under 8 minutes.
# With --rehearse it needs no GPU, and runs on the emulator with little data.
# Usage: benchmarks/check_gpu.sh WHEELS_FOLDER RESULTS_FOLDER [--rehearse]   (docs/cuda.md says how to gather the wheels)
set -uo pipefail
[[ $# = 2 || ($# = 3 && $3 = --rehearse) ]] || { sed -n 's/^# Usage/Usage/p' "$0" >&2; exit 2; }
rehearsal=${3:-}
wheels=$(realpath "$1") && mkdir -p "$2" && results=$(realpath "$2") || exit 2
cd "$(dirname "$0")/.." || exit 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PYTHONUNBUFFERED=1 GMMSPEC_TEST_GPU=1 GMMSPEC_CACHE_DIR=$work/cache GMMSPEC_TEST_CACHE=$work/cache
unset GMMSPEC_DB
failed=0
: >"$results/summary.txt"
step() { # name, seconds, command...
    timeout "$([ "$rehearsal" ] && echo 900 || echo "$2")" "${@:3}" >"$results/$1.txt" 2>&1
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
step install-gmmspec 15 "${install[@]}" --no-deps -e . || exit 1
drivers=(bindings)
if [ "$rehearsal" ] || timeout 15 "${install[@]}" pycuda >"$results/install-pycuda.txt" 2>&1; then drivers+=(pycuda); fi

shapes=("diag 5 19 10000" "diag 128 32 1000000" "diag 512 39 4000000" "full 16 19 4000000")
sizes=() workers=6 chosen="cuda or on_the_gpu"
if [ "$rehearsal" ]; then
    export PYTHONPATH=$PWD/tests/emulator/everywhere
    shapes=("diag 2 5 100" "full 2 5 100") sizes=(-M 2 -D 5 -N 100) workers=2
    chosen="($chosen) and not two_to_the_31" # That one takes 13 GB of a card.
fi
step info 10 gmmspec info

# Those of these that take the `gpu` fixture now run on the card.
tests=(tests/test_gmmspec/mixture/kernels/test_cuda.py tests/test_gmmspec/test_catalogue.py
    tests/test_gmmspec/kernel/test_kernel.py tests/test_diarizer/arrays/test_kernels.py)
for driver in "${drivers[@]}"; do
    step "tests-$driver" 55 env GMMSPEC_CUDA_DRIVER="$driver" python -m pytest -q -n $workers "${tests[@]}" -k "$chosen"
done

# The package that needs no toolkit does the rest, unless only PyCUDA has worked.
grep -q "tests-bindings: exit 0" "$results/summary.txt" && export GMMSPEC_CUDA_DRIVER=bindings
for tool in memcheck racecheck; do
    # cuda-bindings asks the driver for functions that it may lack, which would count as errors.
    sanitizer=(compute-sanitizer --tool "$tool" --report-api-errors no --error-exitcode 1)
    if [ "$rehearsal" ]; then
        sanitizer=() # It would find no GPU to watch.
    elif ! command -v compute-sanitizer >/dev/null; then
        echo "$tool: left out, since compute-sanitizer is not on PATH" | tee -a "$results/summary.txt"
        continue
    fi
    step $tool 45 "${sanitizer[@]}" \
        python -m pytest -q "${tests[@]}" -k "every_variant_matches or on_the_gpu or more_features or subsets"
done
for shape in "${shapes[@]}"; do
    read -r form m d n <<<"$shape"
    step "autotune-$form-$m" 22 gmmspec autotune --backend cuda --covariance "$form" -M "$m" -D "$d" -N "$n"
done
for kernel in truncated_diag spectra demixing; do
    step "autotune-$kernel" 12 gmmspec autotune --backend cuda --kernel $kernel "${sizes[@]}"
done
step export 5 gmmspec db export "$results/timings.json"
step benchmark 60 python benchmarks/gpu.py $rehearsal
exit $failed
