// The builtins are in the prelude, so this has only to name the types that they take.
#pragma once

#include "ipudef.h"
