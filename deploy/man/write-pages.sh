#!/bin/sh
# write-pages.sh FARSIDE VERSION FOLDER: replaces FOLDER with a man page for the command and for each
# of its subcommands, all from their --help.
set -eu
farside=$1 version=$2 folder=$3
here=$(dirname "$0")

# The arguments are the words after `farside`.
write_page() (
  name=$(echo farside "$@" | tr ' ' -)
  help=$("$farside" "$@" --help)
  printf '%s\n' "$help" |
    awk -v name="$name" -v version="$version" -f "$here/page.awk" >"$folder/$name.1"
  gzip -9n "$folder/$name.1"
  for command in $(printf '%s\n' "$help" | sed -n '/^Subcommands:$/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p'); do
    write_page "$@" "$command"
  done
)

rm -rf "$folder"
mkdir -p "$folder"
write_page
