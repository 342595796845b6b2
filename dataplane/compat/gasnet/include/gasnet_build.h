/* How a client is built: its threading mode, segment and conduit. gasnetex.h is the header to
 * include. */
#ifndef FARSIDE_GASNET_BUILD_H
#define FARSIDE_GASNET_BUILD_H

#if defined(GASNET_SEQ) + defined(GASNET_PARSYNC) + defined(GASNET_PAR) > 1
#error "Define at most one of GASNET_SEQ, GASNET_PARSYNC and GASNET_PAR."
#elif defined(GASNET_PAR)
#undef GASNET_PAR
#define GASNET_PAR 1
#define FARSIDE_GASNET_THREADS "PAR"
#elif defined(GASNET_PARSYNC)
#undef GASNET_PARSYNC
#define GASNET_PARSYNC 1
#define FARSIDE_GASNET_THREADS "PARSYNC"
#else
#undef GASNET_SEQ
#define GASNET_SEQ 1
#define FARSIDE_GASNET_THREADS "SEQ"
#endif

/* The two kinds of segment are the same here. */
#if defined(GASNET_SEGMENT_EVERYTHING)
#error "Farside does not support GASNET_SEGMENT_EVERYTHING; use GASNET_SEGMENT_FAST or _LARGE."
#elif defined(GASNET_SEGMENT_FAST) && defined(GASNET_SEGMENT_LARGE)
#error "Define at most one of GASNET_SEGMENT_FAST and GASNET_SEGMENT_LARGE."
#elif defined(GASNET_SEGMENT_LARGE)
#undef GASNET_SEGMENT_LARGE
#define GASNET_SEGMENT_LARGE 1
#define FARSIDE_GASNET_SEGMENT "LARGE"
#else
#undef GASNET_SEGMENT_FAST
#define GASNET_SEGMENT_FAST 1
#define FARSIDE_GASNET_SEGMENT "FAST"
#endif

#define GASNET_SPEC_VERSION_MAJOR 1
#define GASNET_SPEC_VERSION_MINOR 8
#define GASNET_VERSION GASNET_SPEC_VERSION_MAJOR

#define GASNET_CONDUIT_FARSIDE 1
#define GASNET_CONDUIT_NAME FARSIDE
#define GASNET_CONDUIT_NAME_STR "FARSIDE"
#define GASNET_CORE_NAME FARSIDE
#define GASNET_CORE_NAME_STR "FARSIDE"
#define GASNET_CORE_VERSION 1.0
#define GASNET_CORE_VERSION_STR "1.0"
#define GASNET_EXTENDED_NAME FARSIDE
#define GASNET_EXTENDED_NAME_STR "FARSIDE"
#define GASNET_EXTENDED_VERSION 1.0
#define GASNET_EXTENDED_VERSION_STR "1.0"
#define GASNET_CONFIG_STRING                                     \
  "SPEC=1.8,CONDUIT=FARSIDE,THREADMODEL=" FARSIDE_GASNET_THREADS \
  ",SEGMENT"                                                     \
  "=" FARSIDE_GASNET_SEGMENT

/* What a program tells the library of its build. The `smp` conduit promises one host. */
#define FARSIDE_GASNET_BUILD_PAR 1
#define FARSIDE_GASNET_BUILD_SMP 2
#if defined(GASNET_PAR) && defined(GASNET_CONDUIT_SMP)
#define FARSIDE_GASNET_BUILD (FARSIDE_GASNET_BUILD_PAR | FARSIDE_GASNET_BUILD_SMP)
#elif defined(GASNET_PAR)
#define FARSIDE_GASNET_BUILD FARSIDE_GASNET_BUILD_PAR
#elif defined(GASNET_CONDUIT_SMP)
#define FARSIDE_GASNET_BUILD FARSIDE_GASNET_BUILD_SMP
#else
#define FARSIDE_GASNET_BUILD 0
#endif

#define GASNET_MAXNODES 1048576
#define GASNET_ALIGNED_SEGMENTS 0

#define GASNET_MAXEPS 64
/* Handlers run only on the client's threads. */
#define GASNET_HIDDEN_AM_CONCURRENCY_LEVEL 0

#if !defined(GASNET_SEQ) && !defined(GASNETT_THREAD_SAFE)
#define GASNETT_THREAD_SAFE 1
#endif

#endif
