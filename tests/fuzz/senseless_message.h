// Messages made of choices. Most of their fields are what the brick expects, so that the others
// meet it in each of its states.
#pragma once

#include "brick/brick.h"

#define FIRST_TOKEN 7

// The caller frees it. It may be one that no link would take.
Message *senseless_message(Brick *brick);
