/* Looks for a text in a body that arrives in pieces, and keeps none of them. */
#pragma once

#include "base/text.h"

struct needle {
    struct text text;
    size_t *fallback; /* Knuth, Morris and Pratt's table: what still matches after a mismatch */
};

struct needle needle_make(struct text text);

/* Takes and returns the number of bytes matched so far, which stays at the length once found. */
size_t needle_search(const struct needle *needle, size_t matched, struct text piece);
