#!/bin/sh
# UPC++ takes a folder in which GASNet was built, and learns of that build as Autoconf lets it: it
# calls the folder's config.status with CONFIG_FILES=OUTPUT:TEMPLATE.
set -eu
family=GNU
if cc --version | grep -q clang; then family=Clang; fi
sed -e 's|@PERL@|perl|; s|@CONDUITS@|udp smp|; s|@GASNET_THREAD_LIBS@|-pthread|' \
  -e "s/@C[CX]*_FAMILY@/$family/; s/@[A-Z_]*@//g" "${CONFIG_FILES#*:}" >"${CONFIG_FILES%%:*}"
