/* The conformance suite for gasnet.h. */
#pragma once

#include <gasnet.h>

#include "../check.h"

enum { kSegmentBytes = 4 << 20 };

extern gasnet_node_t me, nodes, next, previous;

/* The address of a byte of a node's segment. */
char* at(gasnet_node_t node, size_t offset);
void barrier(void);

/* Appends the handlers of messages.c, and returns the table's new end. */
gasnet_handlerentry_t* add_message_handlers(gasnet_handlerentry_t* table);
gasnet_handlerentry_t* add_thread_handlers(gasnet_handlerentry_t* table);

void test_messages(int supernodes);
void test_transfers(void);
void test_vis(void);
void test_barriers(void);
void test_collectives(void);
void test_threads(void);
