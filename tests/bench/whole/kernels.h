/* The computing of three whole programs. It is compiled once, so that the Farside and the MPI
 * versions differ only in how they communicate. Rows and words are shared out evenly. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Random updates, as in the HPC Challenge: a rank may hold back 1,024 of them. An update is a word
 * that is xor-ed into the table at the place that it gives. */
enum { kOwnWords = 1 << 20, kLookAhead = 1024 };
static inline int owner_of(uint64_t update, int size) {
  return (int)((update >> 32) * (uint64_t)size >> 32);
}
static inline uint64_t index_of(uint64_t update) { return update % kOwnWords; }
void draw_updates(uint64_t* updates, int rank, long turn);
/* `buckets` has `kLookAhead` words for each rank. */
void sort_updates(const uint64_t* updates, int size, uint64_t* buckets, int* counts);
void apply_updates(uint64_t* table, const uint64_t* updates, int count);
/* For a table of zeros that has had the turns from 0 to before `turns`. It makes it zeros again. */
int updates_are_right(uint64_t* table, int rank, int size, long turns);

/* The stencil of the heat example. A block has a rank's rows, between two rows of halo. */
enum { kPlateSide = 256 };
void fill_plate(double* block, int rank, int size);
void relax_rows(const double* before, double* after, int first_row, int end_row);
int plate_is_right(const double* block, int rank, int size, long steps);

/* A matrix transpose. */
enum { kMatrixSide = 1024 };
void fill_matrix(double* rows, int rank, int size);
void transpose_square(double* to, int to_stride, const double* from, int side);
int transpose_is_right(const double* rows, int rank, int size);

#ifdef __cplusplus
}
#endif
