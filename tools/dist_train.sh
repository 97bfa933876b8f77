#!/usr/bin/env bash
# Train on several processes: tools/dist_train.sh CONFIG PROCESSES [flags of train.py]
# For several machines, set NNODES, NODE_RANK and MASTER_ADDR on each.
set -euo pipefail
exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" --nproc-per-node="$2" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
    "$(dirname "$0")/train.py" "$1" --launcher pytorch "${@:3}"
