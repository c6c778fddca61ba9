#!/usr/bin/env bash
# Includes point only towards the core, never in a circle, and third-party code stays in the optional components.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"

layers=(core ops model flopwise text symbolic search conventions zoo latency report eigen import)

# A header belongs to its top folder, and an umbrella header to the folder of its name.
rank_of() {
  local layer=${1%%[/.]*} index
  for index in "${!layers[@]}"; do
    [[ ${layers[index]} != "$layer" ]] || { rank=$index && return; }
  done
  fail "$1 is in no known layer"
}

# check FOLDER prints each include below FOLDER that breaks a rule.
check() (
  cd "$1"
  while IFS=: read -r header directive; do
    header=${header#./}
    name=${directive#*[<\"]}
    name=${name%%[>\"]*}
    if [[ $name == flopwise/* ]]; then
      name=${name#flopwise/}
    elif [[ $directive == *\"*\"* && -f $(dirname "$header")/$name ]]; then
      name=$(realpath --relative-to=. "$(dirname "$header")/$name")
    else
      case ${header%%[/.]*}:$name in
        core:iostream | ops:iostream | model:iostream | flopwise:iostream) echo "$header includes <iostream>" ;;
        eigen:* | import:*) ;;
        *:*[/.]*) echo "$header includes $name, which is not in the standard library" ;;
      esac
      continue
    fi
    rank_of "$header" && own=$rank
    rank_of "$name"
    ((rank <= own)) || echo "$header includes $name, from a later layer"
    # The two components are installed apart.
    [[ $header != import* || $name != eigen* ]] || echo "$header includes $name, which needs Eigen"
    echo "$header $name" >&3
  done < <(grep -rE '^ *# *include' --include='*.hpp' .) 3>"$scratch/edges"
  { tsort "$scratch/edges" >/dev/null || true; } 2>&1
)

# First, that each rule can fail.
mkdir -p sample/core
printf '#include <%s>\n' flopwise/report.hpp Eigen/Core iostream >sample/core/a.hpp
printf '#include "flopwise/core/a.hpp"\n' >sample/report.hpp
found=$(check sample)
for fault in 'from a later layer' 'not in the standard library' '<iostream>' 'loop'; do
  [[ $found == *"$fault"* ]] || fail "the check misses: $fault"
done

found=$(check "$root/include/flopwise")
[[ -z $found ]] || fail $'\n'"$found"
