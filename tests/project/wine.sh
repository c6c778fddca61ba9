#!/usr/bin/env bash
# wine.sh COMMAND [REFERENCE FOLDER]: builds the importers and the exporter for Windows with MinGW, and runs them under
# Wine. Each figure must be the one that COMMAND, a build of flopwise for Linux, prints.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"
skip_without wine
skip_without x86_64-w64-mingw32-g++-posix
command=$1 reference=${2:-}
export LC_ALL=C.UTF-8 WINEPREFIX=$scratch/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml='
trap 'wineserver --kill || true; rm -rf "$scratch"' EXIT

# Without -O1, the names of the sections are more than the assembler can hold.
borrow_headers protozero flatbuffers nlohmann
cache=$(command -v ccache || echo env)
"$cache" x86_64-w64-mingw32-g++-posix -std=c++20 -O1 -Wa,-mbig-obj -DFLOPWISE_NO_FORCED_INLINING "${warnings[@]}" \
  "-I$root/include" -isystem libraries -c "$here/hostile/windows.cpp"
x86_64-w64-mingw32-g++-posix -municode -static windows.o -o count.exe

# Every file is read by a name that no one code page can spell.
folder=modèles-模型
mkdir "$folder"
models=("$root"/tests/{onnx/data/{classifier,loop}.onnx,tensorflow/fixtures/gru_frozen.pb,hub/converted/llama.gguf})
if [[ -n $reference ]]; then
  models+=("$reference"/onnx/{mobilenet_v2,squeezenet_qdq,tiny_transformer}.onnx
    "$reference"/tensorflow/{resnet50_{keras3.json,tfkeras.pb},small_cnn_keras3_savedmodel,tiny_cnn_tfkeras.pbtxt}
    "$reference"/tflite/{mlperf_wake_words,mobilenet_v3_int8,micro_lstm}.tflite
    "$reference"/language_models/{llama_3_1_8b.{gguf,json},deepseek_v3.json,tiny_sharded})
else
  echo "Skipped: the published models, as there is no reference folder"
fi
for model in "${models[@]}"; do cp -r "$model" "$folder/ž-${model##*/}"; done

on_linux() { "$command" "$1" --statistics flops,macs,params,bytes_read,weight_bytes 2>notes || fail "$(cat notes)"; }
on_windows() { wine count.exe "$@" | tr -d '\r'; }

for model in "$folder"/*; do
  on_linux "$model" >expected
  on_windows "$model" | diff expected - || fail "$model differs"
  echo "$model: $(xargs <expected)"
done

classifier=$folder/ž-classifier.onnx
"$command" export "$classifier" -o linux.onnx
on_linux linux.onnx >expected
on_windows --through "$folder/выход.onnx" "$classifier" | diff expected - || fail "the export differs"
on_linux "$folder/выход.onnx" | diff expected - || fail "Linux reads the export otherwise"
[[ $(on_windows "$folder/absent.onnx") == *"$folder/absent.onnx"*"no such file" ]] || fail "a message garbles its path"
