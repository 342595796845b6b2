# shellcheck shell=bash
# Bash completion for farside. Commands and flags come from its own --help.

# Adds the lines of standard input that begin with $1. Not compgen, which would expand them.
_farside_offer() {
  local word
  while IFS= read -r word; do
    [[ $word != "$1"* ]] || COMPREPLY+=("$word")
  done
}

_farside() {
  local program=$1 word=$2 before=$3 command=${COMP_WORDS[1]} earlier
  COMPREPLY=()
  for earlier in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $earlier != -- ]] || return 0
  done

  if ((COMP_CWORD == 1)); then
    _farside_offer "$word" < <("$program" --help | sed -n 's/^  \([a-z]\+\)   .*/\1/p')
  elif [[ $word == -* ]]; then
    _farside_offer "$word" < <("$program" "$command" --help 2>/dev/null |
      sed -n 's/^  \(-[a-z],\)\?\(--[a-z-]\+\).*/\2/p')
  elif [[ $before == -o || $before == --output ]]; then
    _farside_offer "$word" < <(printf '%s\n' table json)
  elif ((COMP_CWORD == 2)) && [[ $command =~ ^(status|why|watch|abort|trace|ls|get|put)$ ]]; then
    # Only names that need no quoting.
    _farside_offer "$word" < <(timeout 2 "$program" jobs -o json 2>/dev/null |
      grep -o '{"name":"[[:alnum:]._-]*"' | cut -d'"' -f4)
  fi
}

complete -o bashdefault -o default -F _farside farside
