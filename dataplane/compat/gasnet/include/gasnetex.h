/* GASNet-EX, on Farside. For C99 and C++.
 *
 * The GASNet-EX specification says what each call does. The comments here give what it leaves to an
 * implementation. A call that has no error code to return prints the reason and aborts the job.
 * Names that begin with farside_ or FARSIDE_ are not for clients. */
#ifndef FARSIDE_GASNETEX_H
#define FARSIDE_GASNETEX_H

#include "gasnetex_am.h"
#include "gasnetex_objects.h"
#include "gasnetex_rma.h"

#endif
