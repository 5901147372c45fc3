/* Errors that end the process. */
#pragma once

/* For bad input: prints "paced: <message>" to stderr and exits with status 2. */
_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns a system call's result, or exits with status 1 if it is negative. */
int must(long result, const char *action);

/* Returns an allocation, or exits with status 1 if it is NULL. */
void *must_have(void *memory);
