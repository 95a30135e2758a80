// The constants of a tile, for C and C++.
//
// Unless a comment says otherwise, a value is the Mk1's, from research/ipu1/ipu1_consts.c in
// github.com/Saghetti0/graphcore-ipu-research, and is taken to hold for the later chips too.
#pragma once

#include "../ipupy/chip.h"

#define CTXT_WORKERS IPUPY_WORKERS
#define CTXT_TOTAL (CTXT_WORKERS + 1)

// The Mk2's addresses are from crates/ipu-target/src/memory.rs in github.com/osmarks/ipu-stack.
#if IPUPY_ARCH_VERSION == 1
#define TMEM_REGION0_BASE_ADDR 0x40000
#define TMEM_REGION1_BASE_ADDR 0x60000
#define TMEM_SIZE_WORDS 0x10000
#else
#define TMEM_REGION0_BASE_ADDR 0x4c000
#define TMEM_REGION1_BASE_ADDR 0x80000
#define TMEM_SIZE_WORDS 0x27000
#endif
#define TMEM_BASE_ADDR TMEM_REGION0_BASE_ADDR
#define TMEM_BASE_ADDR_WORD (TMEM_BASE_ADDR / 4)
#define TMEM_BYTE_MAX_ADDRESS_WIDTH 21
#define TMEM_FULL_ADDRESS_MASK 0x1fffff
#define TMEM_NUM_REGIONS 2

// These two are from PopLibs' former poplibs_support/TileConstants.hpp. The size is in bytes.
#define TMEM_ELEMSIZE 0x4000
#define NUM_STRIDE_BITS 10

#define TFPU_AMP_UNITS_PER_SET 8
#define TFPU_AACC_PER_AMP_UNIT 2

// The first three are quoted by a Graphcore example of f32class. The rest are assumed to follow the order of
// IEEE 754-2008, section 5.7.2, to which the instruction's description refers.
#define TFPU_CLASS_UNC 0
#define TFPU_CLASS_SNAN 1
#define TFPU_CLASS_QNAN 2
#define TFPU_CLASS_NEG_INF 3
#define TFPU_CLASS_NEG_NORM 4
#define TFPU_CLASS_NEG_DENORM 5
#define TFPU_CLASS_NEG_ZERO 6
#define TFPU_CLASS_POS_ZERO 7
#define TFPU_CLASS_POS_DENORM 8
#define TFPU_CLASS_POS_NORM 9
#define TFPU_CLASS_POS_INF 10

// These two are from aspen/isa/src/enums.rs in graphcore-ipu-research.
#define TEXCH_SYNCZONE_LOCAL 2
#define TEXCH_SYNCZONE_INTERNAL 3

// The control and status registers of the supervisor (S) and of a worker (W).
#define TREG_UPPER_CSR_SPACE_BASE 0x100
// PopLibs masks an index with this for uget and uput, which number the upper registers from zero.
#define CSR_UPPER_MASK (TREG_UPPER_CSR_SPACE_BASE - 1)
#define CSR_W_REPEAT_COUNT__VALUE__MASK ((1 << IPUPY_REPEAT_COUNT_BITS) - 1)
#define CSR_S_TILE_ID__INDEX 0x3
#define CSR_S_FP_ICTL__INDEX 0x20
#define CSR_S_FP_ICTL__INV__SHIFT 0
#define CSR_S_FP_ICTL__INV__MASK 0x1
#define CSR_S_FP_ICTL__DIV0__SHIFT 1
#define CSR_S_FP_ICTL__DIV0__MASK 0x1
#define CSR_S_FP_ICTL__OFLO__SHIFT 2
#define CSR_S_FP_ICTL__OFLO__MASK 0x1
#define CSR_S_FP_ICTL__RND__SHIFT 16
#define CSR_S_FP_ICTL__RND__MASK 0x7
#define CSR_S_FP_ICTL__ESR__SHIFT 19
#define CSR_S_FP_ICTL__ESR__MASK 0x1
#define CSR_S_FP_ICTL__NANOO__SHIFT 20
#define CSR_S_FP_ICTL__NANOO__MASK 0x1
#define CSR_S_CCCSLOAD__INDEX 0x50
#define CSR_S_SCOUNT_L__INDEX 0x60
#define CSR_S_SCOUNT_U__INDEX 0x61
#define CSR_W_WSR__INDEX 0x1
#define CSR_W_WSR__CTXTID_M1__SHIFT 0
#define CSR_W_WSR__CTXTID_M1__MASK 0x7
#define CSR_W_VERTEX_BASE__INDEX 0x2
#define CSR_W_WORKER_BASE__INDEX 0x3
#define CSR_W_REPEAT_COUNT__INDEX 0x4
#define CSR_W_COUNT_L__INDEX 0x60
#define CSR_W_COUNT_U__INDEX 0x61
#define CSR_W_FP_STS__INDEX 0x100
#define CSR_W_FP_STS__INV__SHIFT 0
#define CSR_W_FP_STS__INV__MASK 0x1
#define CSR_W_FP_STS__DIV0__SHIFT 1
#define CSR_W_FP_STS__DIV0__MASK 0x1
#define CSR_W_FP_STS__OFLO__SHIFT 2
#define CSR_W_FP_STS__OFLO__MASK 0x1
#define CSR_W_FP_CLR__INDEX 0x101
#define CSR_W_FP_CLR__INV__SHIFT 0
#define CSR_W_FP_CLR__INV__MASK 0x1
#define CSR_W_FP_CLR__DIV0__SHIFT 1
#define CSR_W_FP_CLR__DIV0__MASK 0x1
#define CSR_W_FP_CLR__OFLO__SHIFT 2
#define CSR_W_FP_CLR__OFLO__MASK 0x1
#define CSR_W_FP_CLR__ZAACC__SHIFT 3
#define CSR_W_FP_CLR__ZAACC__MASK 0x1
#define CSR_W_FP_CTL__INDEX 0x102
#define CSR_W_FP_CTL__INV__SHIFT 0
#define CSR_W_FP_CTL__INV__MASK 0x1
#define CSR_W_FP_CTL__DIV0__SHIFT 1
#define CSR_W_FP_CTL__DIV0__MASK 0x1
#define CSR_W_FP_CTL__OFLO__SHIFT 2
#define CSR_W_FP_CTL__OFLO__MASK 0x1
#define CSR_W_FP_CTL__RND__SHIFT 16
#define CSR_W_FP_CTL__RND__MASK 0x7
#define CSR_W_FP_CTL__ESR__SHIFT 19
#define CSR_W_FP_CTL__ESR__MASK 0x1
#define CSR_W_FP_CTL__NANOO__SHIFT 20
#define CSR_W_FP_CTL__NANOO__MASK 0x1
#define CSR_W_PRNG_0_0__INDEX 0x103
#define CSR_W_PRNG_0_1__INDEX 0x104
#define CSR_W_PRNG_1_0__INDEX 0x105
#define CSR_W_PRNG_1_1__INDEX 0x106
#define CSR_W_PRNG_SEED__INDEX 0x107
#define CSR_W_TAS__INDEX 0x108
