#!/bin/bash
# The launcher that GASNet's clients call. It hands the job to srun or to `farside run`.
set -eu

usage() {
  cat <<'TEXT'
Usage: gasnetrun_farside -n PROCESSES [OPTIONS] [--] PROGRAM [ARGUMENTS]
Inside a Slurm allocation it calls srun, and elsewhere `farside run`, on this host.
  -N HOSTS  how many hosts to use; more than 1 needs Slurm
  -c CORES  for each process, under Slurm
  -E NAMES  has no effect, since all variables are passed on
  -v        print the command
  -t        print the command and do not run it
TEXT
}
refuse() { echo "gasnetrun_farside: $1" >&2 && exit 2; }
count() { [[ ${2-} =~ ^[1-9][0-9]*$ ]] || refuse "$1 needs a positive number, not '${2-}'"; }

processes='' hosts='' cores='' verbose='' run=yes
while [ $# -gt 0 ]; do
  case $1 in
    -n | -np) count "$@" && processes=$2 && shift ;;
    -N) count "$@" && hosts=$2 && shift ;;
    -c) count "$@" && cores=$2 && shift ;;
    -[nNc][0-9]*) set -- "" "${1:0:2}" "${1:2}" "${@:2}" ;;
    -np[0-9]*) set -- "" -n "${1:3}" "${@:2}" ;;
    -E) [ $# -gt 1 ] || refuse "-E needs names"; shift ;;
    -v) verbose=yes ;;
    -t) verbose=yes run='' ;;
    -k | -encode* | -noencode*) ;;
    -h | -help | --help) usage && exit ;;
    --) shift && break ;;
    -*) refuse "there is no option $1; see -h" ;;
    *) break ;;
  esac
  shift
done
[[ -n $processes && $# -gt 0 ]] || refuse "give -n PROCESSES and a program; see -h"

# As GASNet's launchers do, it looks in the working folder before PATH.
if [[ $1 != */* && -f $1 && -x $1 ]]; then set -- "./$1" "${@:2}"; fi

if [ -n "${SLURM_JOB_ID-}" ]; then
  command=(srun -n "$processes" ${hosts:+-N "$hosts"} ${cores:+-c "$cores"} -- "$@")
elif [ "${hosts:-1}" = 1 ]; then
  command=("${FARSIDE_BIN:-$(dirname "$(realpath "$0")")/farside}" run -n "$processes" -- "$@")
else
  refuse "-N $hosts needs a Slurm allocation; without one, start \`farside run --hosts $hosts\` on each host"
fi
[ -z "$verbose" ] || echo "${command[*]@Q}"
[ -z "$run" ] || exec "${command[@]}"
