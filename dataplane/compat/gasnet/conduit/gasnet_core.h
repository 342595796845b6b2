/* Configure scripts know an installed conduit by this file. */
#include <gasnet.h>
