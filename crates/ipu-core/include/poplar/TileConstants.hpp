// Constants of a Mk2 tile.
#pragma once

#include "../ipupy/prelude.hpp"

#define CTXT_WORKERS IPUPY_WORKERS
#define NUM_STRIDE_BITS 10
#define CSR_W_REPEAT_COUNT__VALUE__MASK 0xffff
#define TMEM_REGION0_BASE_ADDR 0x4c000
#define TMEM_ELEMSIZE 0x4000
