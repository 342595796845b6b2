#!/bin/bash
# Builds the images of deploy/image on a clean Debian root, with no engine and no registry, and runs
# COMMAND. That finds them through buildah, and as archives in $IMAGES.
# Usage (root): BUILD_FOLDER=DIR with-images.sh COMMAND...
set -eu
here=$(dirname "$(realpath "$0")")
top=$here/../..
"$here/needs.sh" "container images" namespaces buildah debootstrap dpkg-shlibdeps

export IMAGES=$BUILD_FOLDER/images BUILDAH_ISOLATION=chroot BUILDAH_LAYERS=true
export CONTAINERS_STORAGE_CONF=$IMAGES/storage.conf
mkdir -p "$IMAGES"
printf '[storage]\ndriver="overlay"\ngraphroot="%s"\nrunroot="%s"\n' "$IMAGES/storage" "$IMAGES/run" \
  >"$CONTAINERS_STORAGE_CONF"

build() { buildah bud -q --pull-never "$@"; }
save() { rm -f "$IMAGES/$1.tar"; buildah push -q "localhost/$1:1" "docker-archive:$IMAGES/$1.tar:localhost/$1:1"; }

make_base() {
  local container root
  container=$(buildah from scratch)
  root=$(buildah mount "$container")
  debootstrap --variant=minbase bookworm "$root" >"$IMAGES/debootstrap.log"
  rm "$root"/var/cache/apt/archives/*.deb
  buildah commit -q --rm "$container" localhost/debian:1
}

make_images() {
  buildah inspect --type image localhost/debian:1 >/dev/null 2>&1 || make_base
  cmake --build "$BUILD_FOLDER" --target package >/dev/null
  # buildah takes a cached layer for one whose mounted packages have changed.
  for target in runtime sdk; do
    build --no-cache -f "$top/deploy/image/Dockerfile" --target $target -t localhost/$target:1 \
      --build-arg BASE=localhost/debian:1 --build-context "packages=$BUILD_FOLDER/packages" "$top"
  done
  build -f "$top/deploy/image/Dockerfile.heat" -t localhost/heat:1 \
    --build-arg SDK=localhost/sdk:1 --build-arg RUNTIME=localhost/runtime:1 "$top/examples"
  build -f "$here/Dockerfile.systemd" -t localhost/systemd:1 "$here"
  make -s -C "$top" wheel BUILD="$BUILD_FOLDER" >/dev/null
  build --no-cache -f "$top/deploy/image/Dockerfile.python" -t localhost/python:1 \
    --build-arg BASE=localhost/debian:1 --build-context "wheels=$BUILD_FOLDER/wheels" "$top/examples"
  printf 'FROM localhost/debian:1\nUSER 65535\nENTRYPOINT ["sleep", "infinity"]\n' |
    build -f - -t localhost/pause:1 "$here"
  for image in runtime heat python pause; do save $image; done
  touch "$IMAGES/made"
}

# The overlay driver leaves a mount behind.
if [ -z "${OWN_MOUNTS:-}" ]; then OWN_MOUNTS=1 exec unshare -m "$0" "$@"; fi
inputs=("$BUILD_FOLDER"/{bin,lib,python} "$top"/{dashboards,deploy,examples} "$here/Dockerfile.systemd")
if [ ! -e "$IMAGES/made" ] || [ -n "$(find "${inputs[@]}" -newer "$IMAGES/made")" ]; then make_images; fi
exec "$@"
