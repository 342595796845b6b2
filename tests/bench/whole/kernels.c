#include "kernels.h"

#include <string.h>

void draw_updates(uint64_t* updates, int rank, long turn) {
  for (int at = 0; at < kLookAhead; ++at) {
    uint64_t word = (((uint64_t)turn * kLookAhead + at) << 12 | rank) * 0x9e3779b97f4a7c15U;
    word = (word ^ word >> 31) * 0xbf58476d1ce4e5b9U;
    updates[at] = word ^ word >> 29;
  }
}

void sort_updates(const uint64_t* updates, int size, uint64_t* buckets, int* counts) {
  memset(counts, 0, size * sizeof *counts);
  for (int at = 0; at < kLookAhead; ++at) {
    const int owner = owner_of(updates[at], size);
    buckets[owner * kLookAhead + counts[owner]++] = updates[at];
  }
}

void apply_updates(uint64_t* table, const uint64_t* updates, int count) {
  for (int at = 0; at < count; ++at) table[index_of(updates[at])] ^= updates[at];
}

int updates_are_right(uint64_t* table, int rank, int size, long turns) {
  uint64_t updates[kLookAhead];
  for (long draw = 0; draw < turns * size; ++draw) {
    draw_updates(updates, (int)(draw % size), draw / size);
    for (int at = 0; at < kLookAhead; ++at) {
      if (owner_of(updates[at], size) == rank) apply_updates(table, &updates[at], 1);
    }
  }
  uint64_t any = 0;
  for (int at = 0; at < kOwnWords; ++at) any |= table[at];
  return any == 0;
}

void fill_plate(double* block, int rank, int size) {
  const int rows = kPlateSide / size;
  for (int at = 0; at < (rows + 2) * kPlateSide; ++at) {
    block[at] = 1 + (rank * rows * kPlateSide + at) * 37 % 101;
  }
}

void relax_rows(const double* before, double* after, int first_row, int end_row) {
  for (int row = first_row; row < end_row; ++row) {
    for (int at = row * kPlateSide + 1; at < (row + 1) * kPlateSide - 1; ++at) {
      after[at] = 0.2 * (before[at] + before[at - kPlateSide] + before[at + kPlateSide] +
                         before[at - 1] + before[at + 1]);
    }
  }
}

int plate_is_right(const double* block, int rank, int size, long steps) {
  static double whole[2][(kPlateSide + 2) * kPlateSide];
  fill_plate(whole[0], 0, 1);
  fill_plate(whole[1], 0, 1);
  for (long step = 0; step < steps; ++step) {
    relax_rows(whole[step % 2], whole[(step + 1) % 2], 1, kPlateSide + 1);
  }
  const int cells = kPlateSide / size * kPlateSide;
  int right = 1;
  for (int at = kPlateSide; at < kPlateSide + cells; ++at) {
    right &= block[at] == whole[steps % 2][rank * cells + at];
  }
  return right;
}

void fill_matrix(double* rows, int rank, int size) {
  const int cells = kMatrixSide / size * kMatrixSide;
  for (int at = 0; at < cells; ++at) rows[at] = rank * cells + at;
}

void transpose_square(double* to, int to_stride, const double* from, int side) {
  enum { kTile = 8 };
  for (int top = 0; top < side; top += kTile) {
    for (int left = 0; left < side; left += kTile) {
      for (int row = top; row < top + kTile; ++row) {
        for (int column = left; column < left + kTile; ++column) {
          to[row * to_stride + column] = from[column * kMatrixSide + row];
        }
      }
    }
  }
}

int transpose_is_right(const double* rows, int rank, int size) {
  const int cells = kMatrixSide / size * kMatrixSide;
  int right = 1;
  for (int at = 0; at < cells; ++at) {
    const int row = (rank * cells + at) / kMatrixSide;
    right &= rows[at] == at % kMatrixSide * kMatrixSide + row;
  }
  return right;
}
