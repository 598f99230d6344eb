// Each Check program defines add_tests; check_main.c runs them.
#pragma once

#include <check.h>

// An old name of ck_abort_msg, which would hide fail() of base/error.h.
#undef fail

void add_tests(TCase *tests);
