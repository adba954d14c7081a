#!/usr/bin/env bash
# Builds, tests, sanitizes and times the CUDA code on this machine's GPU, with no network.
# It ends with tables of timings. The two limits on time keep a whole run under ten minutes.
# Usage: bench/gpu_check.sh [test] [sanitize] [time]   (all three by default)
set -euo pipefail
cd "$(dirname "$0")/.."
steps=" ${*:-test sanitize time} "

site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
FASTREL_CUDA=ON CUDAARCHS=${CUDAARCHS:-native} \
  python3 -m pip install -q --no-index --no-build-isolation --no-deps --target "$site" .
export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
python3 -c 'import fastrel; assert "cuda" in fastrel.backends()'
pytest=(python3 -m pytest -q --tb=short -rf)

checks=()
start() {
  { timeout 210 "${@:2}" 2>&1 || { echo "failed, or ran out of time: status $?"; false; }; } | sed -u "s/^/$1: /" &
  checks+=($!)
}
if [[ $steps == *" test "* ]]; then
  start kernels "${pytest[@]}" tests/ops tests/nn -k "cuda and not host"
  start darm "${pytest[@]}" tests/models/darm -k "cuda and not host"
  start others "${pytest[@]}" tests --ignore tests/ops --ignore tests/nn --ignore tests/models/darm \
    -k "cuda and not host"
fi
if [[ $steps == *" sanitize "* ]]; then
  # Without torch's memory pool, a read just past an array's end leaves its allocation and is seen.
  for tool in memcheck racecheck; do
    start $tool env PYTORCH_NO_CUDA_MEMORY_CACHING=1 \
      compute-sanitizer --tool $tool --kernel-name kns=fastrel --error-exitcode 1 --print-limit 5 \
      "${pytest[@]}" tests/ops tests/nn -k "cuda and not host and not compiles and not captured"
  done
fi
status=0
for check in "${checks[@]}"; do wait "$check" || status=1; done

if [[ $steps == *" time "* ]]; then
  # Interrupted, pytest still prints the rows that it has.
  timeout --signal INT 310 "${pytest[@]}" bench --benchmark-only --large -k gpu || status=1
fi
exit $status
