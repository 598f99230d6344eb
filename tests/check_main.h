// Each Check program defines add_tests; check_main.c runs them.
#pragma once

#include <check.h>

void add_tests(TCase *tests);
