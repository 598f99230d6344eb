// Answers queries from the index and the objects.
#pragma once

#include "brick/disk/contents.h"
#include "wire/answer.h"

GBytes *query_answer(Database *index, Contents *contents, const Query *query, GError **error);
