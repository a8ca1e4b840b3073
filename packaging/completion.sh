# shellcheck shell=bash
# Bash completion for rdmasan. It asks the program itself for its commands, options, rules and scenarios.

_rdmasan() {
  local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]} words='' i
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); fi
    return
  done
  case $COMP_CWORD:${COMP_WORDS[COMP_CWORD - 1]} in
    1:*) words="--help --version $("$program" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')" ;;
    2:rules) words=$("$program" rules | sed -n 's/^\([a-z-]\+\)  .*/\1/p') ;;
    *:--checks) words="all lifecycle" ;;
    *:--fail-on) words="error warning never" ;;
    *:--kernel) words="debian debian-6.1 debian-6.12 debian-7.3 debug" ;;
    *:--scenario) words=$("$program" lab --list | sed -n '/^Bugs/q; s/^  \([a-z0-9-]\+\) .*/\1/p') ;;
    *:--bug) words=$("$program" lab --list | sed -n '/^Bugs/,$s/^  \([a-z0-9-]\+\) .*/\1/p') ;;
    *) [[ $current != -* ]] || words=$("$program" "$command" --help 2>/dev/null | grep -oE '^  (-h,)?--[a-z-]+' | grep -o -- '--.*') ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _rdmasan rdmasan
