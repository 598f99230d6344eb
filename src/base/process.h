// What both daemons set up for their process.
#pragma once

#define EXIT_USAGE 2

void process_prepare(void);
