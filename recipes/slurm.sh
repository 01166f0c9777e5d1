#!/usr/bin/env bash
# Runs one study, or the gate, as a Slurm job array with a node to itself for each shard, and then merges it.
#
#   slurm.sh SHARDS DRAWS DIR --bench sort
#   slurm.sh SHARDS DRAWS DIR check --bench sort --base origin/main
#
# Start it in the package's folder. That folder and DIR must be on a file system that the nodes share. It prints the
# ids of the array and of the merge job, whose report lands in DIR/report.txt. sbatch reads its partition, account
# and time limit from SBATCH_PARTITION, SBATCH_ACCOUNT and SBATCH_TIMELIMIT.
set -euo pipefail

# Each job builds on its node's own disk, since Cargo locks a target folder.
fourier() {
    local builds status=0
    builds=$(mktemp -d)
    CARGO_TARGET_DIR=$builds XDG_CACHE_HOME=$builds cargo fourier "$@" || status=$?
    rm -rf "$builds"
    return $status
}

# Our own flags go before any `--`, after which words belong to the benchmark.
with_flags() {
    local words=() count=$1
    shift
    local flags=("${@:1:count}")
    shift "$count"
    while [[ $# -gt 0 && $1 != -- ]]; do
        words+=("$1")
        shift
    done
    fourier "${words[@]}" "${flags[@]}" "$@"
}

stage=submit
if [[ ${1-} == --task || ${1-} == --merge ]]; then
    stage=$1
    shift
fi
if [[ $# -lt 4 ]]; then
    echo "usage: slurm.sh SHARDS DRAWS DIR [check] FLAGS..." >&2
    exit 2
fi
shards=$1 draws=$2 dir=$(realpath -m "$3")
shift 3

case $stage in
submit)
    if [[ ! -d $dir ]]; then
        mkdir -p "$dir"
        echo '*' >"$dir/.gitignore"
    fi
    # Otherwise the shards would race to write a missing Cargo.lock.
    if [[ -f Cargo.toml ]]; then cargo fetch; fi
    arguments=("$shards" "$draws" "$dir" "$@")
    array=$(sbatch --parsable --exclusive --requeue --array "1-$shards" --output "$dir/shard-%a.log" "$0" --task "${arguments[@]}")
    # The merge runs even if a shard failed, and then measures what is missing.
    merge=$(sbatch --parsable --exclusive --dependency "afterany:${array%%;*}" --output "$dir/merge.log" "$0" --merge "${arguments[@]}")
    echo "${array%%;*} ${merge%%;*}"
    ;;
--task)
    with_flags 6 --shard "$SLURM_ARRAY_TASK_ID/$shards" --budget "$draws" --out "$dir/$SLURM_ARRAY_TASK_ID" "$@"
    ;;
--merge)
    cargo fourier merge "$dir"/[0-9]*/ --out "$dir/merged"
    with_flags 2 --out "$dir/merged" "$@" >"$dir/report.txt"
    ;;
esac
