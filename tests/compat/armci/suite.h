/* The conformance suite for armci.h and message.h. */
#pragma once

#include <armci.h>
#include <string.h>

#include "../check.h"

enum { kMaxProcesses = 8, kPartBytes = 1 << 20 };

extern int me, processes, next, previous;

/* The address of a byte of a process's part of one allocation that all tests use. */
void* at(int process, size_t offset);
/* Collective: zeroes every part. */
void clear_parts(void);

void test_transfers(void);
void test_synchronisation(void);
void test_groups(void);
void test_messages(void);
