/* What the C test programs share. Every rank runs the same tests in the same order, and the first
 * failure on any of them ends the job. */
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(condition)                                                      \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      abort();                                                                \
    }                                                                         \
  } while (0)

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Bytes that differ from seed to seed and do not repeat at any power of two. */
static inline unsigned char pattern_at(size_t at, int seed) {
  return (unsigned char)(at % 251 + at / 251 + (size_t)seed * 37 + 1);
}

static inline void fill_pattern(void* bytes, size_t count, int seed) {
  for (size_t at = 0; at < count; ++at) ((unsigned char*)bytes)[at] = pattern_at(at, seed);
}

static inline int has_pattern(const void* bytes, size_t count, int seed) {
  for (size_t at = 0; at < count; ++at) {
    if (((const unsigned char*)bytes)[at] != pattern_at(at, seed)) return 0;
  }
  return 1;
}

static inline int is_all(const void* bytes, size_t count, int value) {
  for (size_t at = 0; at < count; ++at) {
    if (((const unsigned char*)bytes)[at] != value) return 0;
  }
  return 1;
}

static inline void nap_ms(long milliseconds) {
  const struct timespec span = {0, milliseconds * 1000000};
  nanosleep(&span, NULL);
}
