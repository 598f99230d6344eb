// Whether what is at a site may become a new member.
#pragma once

#include "mount/volume.h"

// Before it has a site. `address` is from brick_name_parse.
bool applicant_check_address(const Volume *volume, const char *address, GError **error);
// It must be empty, or a recruit of this volume whose filling was given up.
bool applicant_check(const Volume *volume, const Site *site, GError **error);
