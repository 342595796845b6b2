/* What GASNet's configure script would have recorded. Clients' own scripts read this file with awk,
 * so each release number is named on one line only. */
#ifndef FARSIDE_GASNET_CONFIG_H
#define FARSIDE_GASNET_CONFIG_H

/* The GASNet release whose interfaces these headers have. */
#define GASNET_RELEASE_VERSION_MAJOR 2025
#define GASNET_RELEASE_VERSION_MINOR 8
#define GASNET_RELEASE_VERSION_PATCH 0
#define GEX_SPEC_VERSION_MAJOR 0
#define GEX_SPEC_VERSION_MINOR 19

#if !defined(GASNET_DEBUG) && !defined(GASNET_NDEBUG)
#define GASNET_NDEBUG 1
#endif

#define GASNET_PAGESIZE 4096
/* The nodes of a supernode map each other's segments; see gasnet_nodeinfo_t. */
#define GASNET_PSHM 1

/* Clients have come to count on these. */
#ifndef HAVE_PTHREAD_H
#define HAVE_PTHREAD_H 1
#endif
#ifndef HAVE_MMAP
#define HAVE_MMAP 1
#endif
#ifndef SIZEOF_INT
#define SIZEOF_INT 4
#endif
#ifndef SIZEOF_LONG
#define SIZEOF_LONG 8
#endif
#ifndef SIZEOF_SIZE_T
#define SIZEOF_SIZE_T 8
#endif
#ifndef SIZEOF_VOID_P
#define SIZEOF_VOID_P 8
#endif

#endif
