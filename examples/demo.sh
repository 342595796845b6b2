#!/usr/bin/env bash
# Counts the words of a file on 4 ranks, over shared memory and then over encrypted TCP between two
# agents, and checks both answers against sort and uniq.
set -euo pipefail

if (($# < 1 || $# > 2)); then
  echo "usage: $0 BUILD_DIR [FILE]" >&2
  exit 2
fi
farside=$1/bin/farside
wordcount=$1/examples/wordcount
file=${2:-/usr/share/common-licenses/GPL-3}
[[ $file != -* ]] || file=./$file

die() {
  echo "demo: $*" >&2
  exit 1
}

[[ -x $farside && -x $wordcount ]] || die "$1 has no farside and wordcount; build them first"

scratch=$(mktemp -d)
clean_up() {
  local pid
  for pid in $(jobs -pr); do kill "$pid" 2>/dev/null || true; done
  wait
  rm -rf "$scratch"
}
trap clean_up EXIT

export LC_ALL=C UCX_NET_DEVICES=lo
unset FARSIDE_CONTROL FARSIDE_JOB FARSIDE_LISTEN FARSIDE_METRICS FARSIDE_TRANSPORT FARSIDE_ENCRYPTION
FARSIDE_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
export FARSIDE_TOKEN

over_shared_memory() {
  "$farside" run -n 4 -- "$wordcount" --all "$file"
}

# Two launchers stand for two hosts. They meet at a control service on a free port.
over_tcp() {
  : >"$scratch/control"
  "$farside" control --listen 127.0.0.1:0 >"$scratch/control" 2>&1 &
  local service=$! control
  until control=$(grep -o -m1 '127\.0\.0\.1:[0-9]*' "$scratch/control"); do
    kill -0 "$service" 2>/dev/null || { cat "$scratch/control" >&2 && return 1; }
    sleep 0.05
  done
  local host=("$farside" run --hosts 2 --control "$control" --job wordcount -n 2)
  "${host[@]}" --host-index 1 -- "$wordcount" --all "$file" &
  local other=$!
  "${host[@]}" --host-index 0 -- "$wordcount" --all "$file" && wait "$other"
}

# A word is what stands between white space. A byte order mark is not part of the first.
expected_counts() {
  sed '1s/^\xEF\xBB\xBF//' "$file" | tr -s '[:space:]' '\n' | sed '/^$/d' | sort | uniq -c | sort
}

show() {
  echo "== $file on 4 ranks, $2"
  if ! "$1" >"$scratch/counts" 2>"$scratch/messages"; then
    cat "$scratch/messages" >&2
    die "the job failed"
  fi
  head -n 10 "$scratch/counts" | cut -b 1-100
  cat "$scratch/messages"
  [[ -f $scratch/expected ]] || expected_counts >"$scratch/expected"
  sort "$scratch/counts" | cmp -s - "$scratch/expected" ||
    die "the counts differ from those of sort | uniq -c"
  echo "All counts equal those of sort | uniq -c."
}

show over_shared_memory "over shared memory"
echo
show over_tcp "over encrypted TCP between two agents"
