/* Unpacks a gzip or deflate body as it arrives. */
#pragma once

#include "base/text.h"

struct inflater;

/* `first` is the body's first byte, which tells its format. Refuses if this build has no zlib. */
struct inflater *inflater_make(char first);

/* Takes from `packed`, and returns the next piece, which lasts until the thread's next call. It is
 * empty when more input is needed, and after the end or a fault. */
struct text inflater_next(struct inflater *inflater, struct text *packed);
void inflater_free(struct inflater *inflater);
