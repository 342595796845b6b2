#!/bin/bash
# Builds Debian's NWChem source, as it is, with Debian's Global Arrays. For each MPI it links the same
# objects twice: FOLDER/nwchem-MPI-farside, with the Farside that is installed in PREFIX, and
# FOLDER/nwchem-MPI-armci-mpi.
# Usage: build.sh PREFIX FOLDER
set -euo pipefail
prefix=$(realpath -m "$1")
mkdir -p "$2" && cd "$2"
folder=$PWD

if [ ! -d source ]; then
  # With lists of its own, so that the system's need no deb-src lines.
  mkdir -p apt/lists/partial
  sed 's/^Types:.*/Types: deb-src/' /etc/apt/sources.list.d/debian.sources >apt/debian.sources 2>/dev/null || true
  sed -n 's/^deb /deb-src /p' /etc/apt/sources.list >apt/debian.list 2>/dev/null || true
  apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$folder/apt"
    -o "Dir::State::Lists=$folder/apt/lists" -o Dir::Cache=/dev/null)
  "${apt[@]}" update
  (cd apt && "${apt[@]}" source nwchem && mv nwchem-*/ ../source)
fi

export NWCHEM_TOP=$folder/source NWCHEM_TARGET=LINUX64 NWCHEM_LONG_PATHS=y FC=gfortran USE_ARUR=yes \
  NWCHEM_MODULES="nwdft driver solvation mp2_grad ccsd" USE_MPI=y USE_MPIF=y USE_MPIF4=y \
  USE_64TO32=y BLAS_SIZE=4 BLASOPT="-lblas -llapack" LAPACK_LIB=-llapack USE_SCALAPACK=y SCALAPACK_SIZE=4
arch=$(gcc -print-multiarch)
cd source/src
for mpi in mpich openmpi; do
  [ ! -e "$folder/nwchem-$mpi-armci-mpi" ] || continue
  export MPICC=mpicc.$mpi MPIFC=mpifort.$mpi SCALAPACK=-lscalapack-$mpi MPI_LIB=/usr/lib \
    MPI_INCLUDE=/usr/include/$arch/$mpi EXTERNAL_GA_PATH=/usr/lib/$arch/ga/$mpi
  LIBMPI=$("$MPIFC" -show | grep -oE ' -[lL][^ ]+' | xargs) && export LIBMPI
  if [ ! -e configured ]; then
    make nwchem_config && make 64_to_32 && touch configured
  fi
  # Only these differ from one MPI to the other.
  grep -rlE --include='*.[FfcC]' 'include +.mpif?\.h' . | xargs touch
  # Debian's ga-config puts the folder with ARMCI-MPI first, unless LIBPATH is given.
  root=$prefix/lib/farside/armci-$mpi
  ARMCI_NETWORK=ARMCI EXTERNAL_ARMCI_PATH=$root make "LIBPATH=-L$root/lib"
  ldd ../bin/LINUX64/nwchem | grep "$root"
  mv ../bin/LINUX64/nwchem "$folder/nwchem-$mpi-farside"
  make link
  mv ../bin/LINUX64/nwchem "$folder/nwchem-$mpi-armci-mpi"
done
