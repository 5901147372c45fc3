#include "fail.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void refuse(const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "paced: %s\n", message);
    _exit(2);
}

int must(long result, const char *action)
{
    if (result < 0) {
        fprintf(stderr, "paced: cannot %s: %s\n", action, strerror(errno));
        _exit(1);
    }
    return (int)result;
}

void *must_have(void *memory)
{
    if (!memory) {
        fputs("paced: out of memory\n", stderr);
        _exit(1);
    }
    return memory;
}
