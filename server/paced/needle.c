#include "needle.h"

#include "fail.h"

#include <stdlib.h>

static size_t step(const struct needle *needle, size_t matched, char next)
{
    while (matched > 0 && needle->text.data[matched] != next)
        matched = needle->fallback[matched];
    return needle->text.data[matched] == next ? matched + 1 : 0;
}

struct needle needle_make(struct text text)
{
    struct needle needle = {text, must_have(calloc(text.length + 1, sizeof(size_t)))};
    for (size_t i = 1; i < text.length; i++)
        needle.fallback[i + 1] = step(&needle, needle.fallback[i], text.data[i]);
    return needle;
}

static size_t walk(const struct needle *needle, size_t matched, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count && matched < needle->text.length; i++)
        matched = step(needle, matched, bytes[i]);
    return matched;
}

size_t needle_search(const struct needle *needle, size_t matched, struct text piece)
{
    size_t length = needle->text.length;
    if (piece.length <= length)
        return walk(needle, matched, piece.data, piece.length);
    /* memmem is faster, so walk only the ends, where a match can span two pieces. */
    if (walk(needle, matched, piece.data, length) == length ||
        memmem(piece.data, piece.length, needle->text.data, length))
        return length;
    return walk(needle, 0, piece.data + piece.length - length, length);
}
