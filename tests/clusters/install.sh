#!/bin/bash
# install.sh FOLDER: puts there the tools that Debian lacks. A test whose tool is missing skips.
set -eu
tools=$(realpath -m "$1")
[ -d "$tools/grafana/node_modules" ] ||
  npm install --prefix "$tools/grafana" --no-save --no-audit --no-fund \
    @grafana/grafana-foundation-sdk@0.0.21 ts-json-schema-generator@2.4.0
if [ ! -d "$tools/kernel/boot" ]; then
  mkdir -p "$tools/kernel"
  (cd "$tools/kernel" &&
    apt-get download -qq "$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ {print $2}')" &&
    dpkg -x ./*.deb . && rm ./*.deb && /usr/sbin/depmod -b . "$(ls lib/modules)")
fi
if ! command -v micromamba >/dev/null; then
  echo "Without micromamba there is no Kubernetes, Helm, Compose or newer UCX to test with."
  exit
fi
conda() { [ -d "$tools/$1" ] || micromamba create -q -y -p "$tools/$1" --override-channels -c conda-forge "${@:2}"; }
conda kubernetes kubernetes-{server,node,client}=1.34 kubernetes-helm etcd coredns docker-compose
conda ucx ucx=1.22
