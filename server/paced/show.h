/* With --show: keeps what came back to the one request, and prints it in place of the figures. */
#pragma once

#include "reply.h"
#include "tally.h"

void show_field(struct text name, struct text value);
void show_body(struct text piece);
bool show_has_room(void);
void show_reply(const struct reply *reply);
void show_print(const struct tally *tally);
