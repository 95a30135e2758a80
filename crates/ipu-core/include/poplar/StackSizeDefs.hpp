// These annotations size a tile's stack. On the host they have nothing to do.
#pragma once

#define DEF_STACK_USAGE(...)
#define DEF_FUNC_CALL_PTRS(...)
