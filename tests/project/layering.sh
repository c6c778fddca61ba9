#!/usr/bin/env bash
# Includes point only towards the core, never in a circle, and third-party code stays in the optional components.
# Each importer's front end stands on import/lower alone.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"

layers=(core ops model flopwise text training symbolic search conventions zoo latency report eigen import export)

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
        eigen:* | import:* | export:protozero/*) ;;
        *:*[/.]*) echo "$header includes $name, which is not in the standard library" ;;
      esac
      continue
    fi
    rank_of "$header" && own=$rank
    rank_of "$name"
    ((rank <= own)) || echo "$header includes $name, from a later layer"
    # The two components are installed apart.
    [[ $header != @(import|export)* || $name != eigen* ]] || echo "$header includes $name, which needs Eigen"
    echo "$header $name" >&3
  done < <(grep -rE '^ *# *include' --include='*.hpp' .) 3>"$scratch/edges"
  { tsort "$scratch/edges" >/dev/null || true; } 2>&1
)

# check_front_ends FOLDER prints each line of the importers in FOLDER that breaks a rule. Every folder there is a front
# end, but for io, lower and the forwarding headers of common. A front end's entry points lie beside its folder.
check_front_ends() (
  cd "$1"
  set +o pipefail # grep fails when all is well
  declare -A namespace=([tensorflow]=tf)
  mapfile -t rooms < <(find . -mindepth 1 -maxdepth 1 -type d ! -name common -printf '%f\n')
  for room in "${rooms[@]}"; do
    mapfile -t files < <(find . -path "./$room/*" -type f -o -path "./$room.hpp" -o -path "./${room}_inl.hpp")
    [[ $room == lower ]] || grep -HE 'GraphBuilder|graph_builder' "${files[@]}" | sed 's/$/: only lower writes graphs/'
    for other in "${rooms[@]}"; do
      [[ $other != "$room" && $other != io && $other != lower ]] || continue
      short=${namespace[$other]:-$other}
      grep -HE "import/${other}[/._]|\.\./${other}[/._]|\b$short::|detail::$short\b" "${files[@]}" |
        sed "s/\$/: names the front end $other/"
    done
  done
)

# First, that each rule can fail.
mkdir -p sample/core
printf '#include <%s>\n' flopwise/report.hpp Eigen/Core iostream >sample/core/a.hpp
printf '#include "flopwise/core/a.hpp"\n' >sample/report.hpp
mkdir -p importers/{lower,onnx,keras,tensorflow}
echo 'GraphBuilder builder;' >importers/onnx/a.hpp
echo '#include "flopwise/import/onnx/a.hpp"' >importers/tensorflow/a.hpp
echo 'tf::Call call;' >importers/keras/a.hpp
echo 'using namespace detail::keras;' >importers/lower/a.hpp
found=$(check sample && check_front_ends importers)
for fault in 'from a later layer' 'not in the standard library' '<iostream>' 'loop' 'only lower writes' \
  'front end '{onnx,tensorflow,keras}; do
  [[ $found == *"$fault"* ]] || fail "the check misses: $fault"
done

found=$(check "$root/include/flopwise" && check_front_ends "$root/include/flopwise/import")
[[ -z $found ]] || fail $'\n'"$found"
