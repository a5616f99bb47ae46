#!/usr/bin/env bash
# Trains the shipped `pimog` and `srwss` side by side, within ten minutes of one H100.
# Repeat the command to resume. docs/results.md names the covers of the shipped weights.
set -euo pipefail
if [ $# != 3 ]; then
    echo "Usage: $0 TRAINING_COVERS VALIDATION_COVERS OUTPUT_FOLDER" >&2
    exit 2
fi

pids=()
for network in pimog srwss; do
    out="$3/$network.safetensors"
    [ -e "$out" ] && continue
    OMP_NUM_THREADS=4 "${PYTHON:-python3}" -m lab train "$1" --val "$2" \
        --recipe "$network-short" --device cuda --out "$out" &
    pids+=($!)
done
status=0
for pid in ${pids[@]+"${pids[@]}"}; do
    wait "$pid" || status=$?
done
exit "$status"
