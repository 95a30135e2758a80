// The compact layouts are optional, and codelets that test for them fall back to plain
// pointers. Defining no VECTOR_AVAIL_* macro keeps them from decoding a layout by hand.
#pragma once

// These align a vertex's state on a tile. On the host, its pointers already align it further.
#define WORKER_ALIGN
#define SUPERVISOR_ALIGN
