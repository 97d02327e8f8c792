# shellcheck shell=bash
# Completes acceld, accelctl and accel-fwsim from their own --help.
_accelstat() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local asked=("${COMP_WORDS[0]}") word help all words
  local commands='/^Subcommands:/,/^$/s/^  \([a-z]\+\) .*/\1/p'
  help=$("${asked[@]}" --help 2>/dev/null) all=$help
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word != -- ]] || return 0
    if sed -n "$commands" <<<"$help" | grep -qxF -- "$word"; then
      asked+=("$word")
      help=$("${asked[@]}" --help 2>/dev/null) all+=$'\n'$help
    fi
  done

  # The option before the cursor may take a value, shown as its choices or as a placeholder.
  words=$(awk -v option="$previous" '$1 == option && index($0, option " " $2) { print $2 }' <<<"$all")
  if [[ -n $words && $previous == -* ]]; then
    words=$(tr '|' '\n' <<<"$words" | grep -v '[A-Z]')
  elif [[ $current == -* ]]; then
    words=$(grep -oE '^  (-[a-z],)?--[a-z-]+' <<<"$all" | grep -oE -- '--[a-z-]+' | sort -u)
  elif [[ $previous == inject ]]; then
    words=$(grep -oE 'hang,.*' <<<"$help" | tr -d ,)
  else
    words=$(sed -n "$commands" <<<"$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _accelstat acceld accelctl accel-fwsim
