#!/usr/bin/env bash
# Checks that a release's device files give the predictions that they gave then, for each kind of op in each model.
#   devices.sh record|check COMMAND RELEASE_FOLDER
set -euo pipefail
action=$1 command=$2 devices=$3/devices

models=(alexnet googlenet resnet18 mobilenet_v2 efficientnet_b0 convnext_tiny "bert_base --input 1x50"
  "gpt2 --input 1x1 --dim cached=200" "mixtral_8x7b --input 1x3")

# Prints a line for each device, model and op: those three, and the seconds.
predict() {
  local method model arguments
  for method in roofline kernels timings; do
    for model in "${models[@]}"; do
      read -ra arguments <<<"$model"
      "$command" predict "${arguments[@]}" --device "$devices/$method.json" --view op --format csv |
        awk -F, -v lead="$method ${arguments[0]}" 'NR > 1 { print lead, $1, $5 }'
    done
  done
}

if [[ $action == record ]]; then
  predict >"$devices/predictions.txt"
  exit
fi

# Compilers round differently in the last digits.
predict | awk '
  { key = $1 " " $2 " " $3 }
  NR == FNR { released[key] = $4; next }
  { today[key] = $4; released[key] }
  END {
    for (key in released) {
      was = released[key]; now = today[key]
      if (was ~ /^[0-9]/ && now ~ /^[0-9]/ && now >= was * (1 - 1e-9) && now <= was * (1 + 1e-9)) { agree++; continue }
      printf "%s: was \"%s\", is \"%s\"\n", key, was, now
      failed = 1
    }
    print agree + 0, "predictions are as released"
    exit failed || !agree
  }' "$devices/predictions.txt" -
