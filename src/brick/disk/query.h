// Answers queries from the index and the objects.
#pragma once

#include "brick/disk/batch.h"
#include "wire/answer.h"

GBytes *query_answer(Parts parts, const Query *query, GError **error);
