#!/usr/bin/env bash
# tour.sh PROGRAM FOLDER: goes through the files that make_models.py wrote into FOLDER.

set -euo pipefail
program=$1
folder=$2
model=$folder/tiny_bert.onnx

# step EXIT_CODE TITLE ARGS...
step() {
  local expected=$1 title=$2 status=0
  shift 2
  printf '\n== %s\n$ scripts/run %s\n' "$title" "$*"
  "$program" "$@" 2>&1 || status=$?
  echo "(exit $status)"
  if ((status != expected)); then
    echo "tour: that step should have exited $expected" >&2
    exit 1
  fi
}

echo "$model is a small BERT with 64 positions and 1000 tokens. Its file declares neither limit."

step 1 "1. Does it run at every shape? No, and here is one that fails." \
  check "$model"
step 0 "2. With the length limited, only the token ids are left to check at run time." \
  check "$model" --dim seq=1..64
step 0 "3. With their range too, nothing can fail." \
  check "$model" --dim seq=1..64 --values input_ids=0..999
step 0 "4. Run it. The checks that were proved are skipped." \
  run "$model" --dim seq=1..64 --inputs "$folder/tiny_bert.npz" --output "$folder/hidden.npz"
step 1 "5. A token outside the vocabulary is refused before a kernel can use it." \
  run "$model" --dim seq=1..64 --inputs "$folder/tiny_bert_bad_token.npz" \
  --output "$folder/refused.npz"

printf '\nNow try a model of your own: scripts/run check MODEL.onnx\n'
