/* The vector, indexed and strided transfers of GASNet-EX and of GASNet-1, on Farside. Each is one
 * of Farside's own, however many pieces it has. The lists, counts and strides may be reused on
 * return. */
#ifndef FARSIDE_GASNET_VIS_H
#define FARSIDE_GASNET_VIS_H

#include "gasnet.h"

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

/* ---- GASNet-EX ---- */

/* Declares gex_VIS_NAMEBlocking, gex_VIS_NAMENB and gex_VIS_NAMENBI. */
#define FARSIDE_GEX_VIS_FORMS(name, ...)                                       \
  int gex_VIS_##name##Blocking(gex_TM_t tm, __VA_ARGS__, gex_Flags_t flags);   \
  gex_Event_t gex_VIS_##name##NB(gex_TM_t tm, __VA_ARGS__, gex_Flags_t flags); \
  int gex_VIS_##name##NBI(gex_TM_t tm, __VA_ARGS__, gex_Flags_t flags);

FARSIDE_GEX_VIS_FORMS(VectorPut, gex_Rank_t dstrank, size_t dstcount, const gex_Memvec_t dstlist[],
                      size_t srccount, const gex_Memvec_t srclist[])
FARSIDE_GEX_VIS_FORMS(VectorGet, size_t dstcount, const gex_Memvec_t dstlist[], gex_Rank_t srcrank,
                      size_t srccount, const gex_Memvec_t srclist[])
FARSIDE_GEX_VIS_FORMS(IndexedPut, gex_Rank_t dstrank, size_t dstcount, void* const dstlist[],
                      size_t dstlen, size_t srccount, void* const srclist[], size_t srclen)
FARSIDE_GEX_VIS_FORMS(IndexedGet, size_t dstcount, void* const dstlist[], size_t dstlen,
                      gex_Rank_t srcrank, size_t srccount, void* const srclist[], size_t srclen)
/* Strides may be negative. */
FARSIDE_GEX_VIS_FORMS(StridedPut, gex_Rank_t dstrank, void* dstaddr, const ptrdiff_t dststrides[],
                      const void* srcaddr, const ptrdiff_t srcstrides[], size_t elemsz,
                      const size_t count[], size_t stridelevels)
FARSIDE_GEX_VIS_FORMS(StridedGet, void* dstaddr, const ptrdiff_t dststrides[], gex_Rank_t srcrank,
                      const void* srcaddr, const ptrdiff_t srcstrides[], size_t elemsz,
                      const size_t count[], size_t stridelevels)

#define GEX_VIS_MAX_PEERCOMPLETION ((size_t)65536)
void gex_VIS_SetPeerCompletionHandler(gex_AM_Index_t handler, const void* source_addr,
                                      size_t nbytes, gex_Flags_t flags);

/* These describe a call's arguments, in a buffer of the size that their _bufsz macro gives. */
#define gasnett_format_memveclist_bufsz(count) (48 * (size_t)(count) + 1)
#define gasnett_format_addrlist_bufsz gasnett_format_memveclist_bufsz
#define gasnett_format_putsgets_bufsz(stridelevels) (96 * (size_t)(stridelevels) + 128)
void gasnett_format_memveclist(char* buffer, size_t count, const gex_Memvec_t list[]);
void gasnett_format_addrlist(char* buffer, size_t count, void* const list[], size_t len);
void gasnett_format_putsgets(char* buffer, void* unused, gex_TM_t tm, gex_Rank_t rank,
                             void* dstaddr, const ptrdiff_t dststrides[], void* srcaddr,
                             const ptrdiff_t srcstrides[], size_t elemsz, const size_t count[],
                             size_t stridelevels);

/* ---- GASNet-1 ---- */

/* Declares gasnet_NAME_bulk, gasnet_NAME_nb_bulk and gasnet_NAME_nbi_bulk. */
#define FARSIDE_GASNET_VIS_FORMS(name, ...)             \
  void gasnet_##name##_bulk(__VA_ARGS__);               \
  gasnet_handle_t gasnet_##name##_nb_bulk(__VA_ARGS__); \
  void gasnet_##name##_nbi_bulk(__VA_ARGS__);

/* The two lists have the same bytes in all, and may divide them differently. */
FARSIDE_GASNET_VIS_FORMS(putv, gasnet_node_t dstnode, size_t dstcount,
                         const gasnet_memvec_t dstlist[], size_t srccount,
                         const gasnet_memvec_t srclist[])
FARSIDE_GASNET_VIS_FORMS(getv, size_t dstcount, const gasnet_memvec_t dstlist[],
                         gasnet_node_t srcnode, size_t srccount, const gasnet_memvec_t srclist[])
FARSIDE_GASNET_VIS_FORMS(puti, gasnet_node_t dstnode, size_t dstcount, void* const dstlist[],
                         size_t dstlen, size_t srccount, void* const srclist[], size_t srclen)
FARSIDE_GASNET_VIS_FORMS(geti, size_t dstcount, void* const dstlist[], size_t dstlen,
                         gasnet_node_t srcnode, size_t srccount, void* const srclist[],
                         size_t srclen)

/* count[0] and the strides are in bytes. There may be any number of levels. */
FARSIDE_GASNET_VIS_FORMS(puts, gasnet_node_t dstnode, void* dstaddr, const size_t dststrides[],
                         void* srcaddr, const size_t srcstrides[], const size_t count[],
                         size_t stridelevels)
FARSIDE_GASNET_VIS_FORMS(gets, void* dstaddr, const size_t dststrides[], gasnet_node_t srcnode,
                         void* srcaddr, const size_t srcstrides[], const size_t count[],
                         size_t stridelevels)

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
