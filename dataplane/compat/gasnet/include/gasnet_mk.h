/* GASNet-EX's memory kinds. Farside has GEX_MK_HOST alone, so no GASNET_HAVE_MK_CLASS_ is defined.
 */
#ifndef FARSIDE_GASNET_MK_H
#define FARSIDE_GASNET_MK_H

#include "gasnetex.h"

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

typedef enum {
  GEX_MK_CLASS_HOST,
  GEX_MK_CLASS_CUDA_UVA,
  GEX_MK_CLASS_HIP,
  GEX_MK_CLASS_ZE
} gex_MK_Class_t;

typedef struct {
  uint64_t gex_flags;
  gex_MK_Class_t gex_class;
  union {
    struct {
      int gex_CUdevice;
    } gex_class_cuda_uva;
    struct {
      int gex_hipDevice;
    } gex_class_hip;
    struct {
      void* gex_zeDevice;
      void* gex_zeContext;
      uint32_t gex_zeMemoryOrdinal;
    } gex_class_ze;
  } gex_args;
} gex_MK_Create_args_t;

/* Returns GASNET_ERR_BAD_ARG for every class, and so there is never a kind to destroy. */
int gex_MK_Create(gex_MK_t* memkind_p, gex_Client_t client, const gex_MK_Create_args_t* args,
                  gex_Flags_t flags);
void gex_MK_Destroy(gex_MK_t kind, gex_Flags_t flags);

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
